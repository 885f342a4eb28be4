"""The stand-in's registry of the LoRA adapters that are loaded while the server runs."""

from pathlib import Path
from types import SimpleNamespace


class Models:
    def __init__(self):
        self.lora_requests = {}

    async def load_lora_adapter(self, request):
        folder = Path(request.lora_path)
        if request.lora_name in self.lora_requests:
            return SimpleNamespace(error=SimpleNamespace(message="It has already been loaded."))
        if "refused" in (config := (folder / "adapter_config.json").read_text()):
            return SimpleNamespace(error=SimpleNamespace(message=f"It cannot be loaded: {config}"))
        self.lora_requests[request.lora_name] = SimpleNamespace(lora_int_id=1, path=str(folder))
        return "Success"

    async def unload_lora_adapter(self, request):
        del self.lora_requests[request.lora_name]
        return "Success"
