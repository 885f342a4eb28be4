from types import SimpleNamespace

LoadLoRAAdapterRequest = UnloadLoRAAdapterRequest = SimpleNamespace
