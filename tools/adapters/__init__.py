"""Assembly inside agent frameworks: `langchain`, `openai_agents` and `pydantic_ai`. Each needs the extra of its name.

An adapter leaves the framework's messages alone. It lends the model a copy of its OpenAI or Anthropic client that
assembles each request just before it is sent. So the framework keeps the original history, and no conversion that
could drop a cache marker, a thinking block or an image comes after assembly.
"""
