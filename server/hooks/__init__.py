"""One module for each host whose hooks ctxledger handles."""
