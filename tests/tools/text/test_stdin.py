from support.replies import numbered, pointer


def test_the_first_search_loads_its_libraries_while_the_door_waits_for_input(open_door):
    door = open_door()
    notice = door.text("do", text=numbered(5000) + "\nthe walrus sleeps\n")
    assert "the walrus sleeps" in door.text("spill_read", id=pointer(notice), search="walrus")
