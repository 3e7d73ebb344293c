"""One module for each provider's format. The rest of assembly knows only `interface.ProviderFormat`.

To add a format, implement that class and list it here. Add its name to `result.FormatName`, and its prices to the
policy's `assemble` section under the same name.
"""

from ctxledger.tools.assemble.formats.anthropic import AnthropicFormat
from ctxledger.tools.assemble.formats.gemini import GeminiFormat
from ctxledger.tools.assemble.formats.interface import ProviderFormat
from ctxledger.tools.assemble.formats.openai import OpenAIFormat
from ctxledger.tools.assemble.formats.responses import ResponsesFormat

FORMATS: dict[str, ProviderFormat] = {
    format.name: format for format in (OpenAIFormat(), AnthropicFormat(), ResponsesFormat(), GeminiFormat())
}
