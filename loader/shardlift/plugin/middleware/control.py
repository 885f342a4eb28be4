"""Carries out the launcher's commands: sleep, wake, measure memory, load or unload an adapter.

vLLM's own routes for these are not used, because clients could call them too.

Private vLLM names, tried on 0.33.0 and 0.36.0: `engine_client` and `openai_serving_models` of the
app's state, and the requests in `entrypoints.serve.lora.protocol`.
"""

import json
from typing import Any

from shardlift.contract.engine_control import ControlRequest
from shardlift.plugin import worker_memory
from shardlift.plugin.middleware.adapter_use import AdapterUse
from shardlift.plugin.middleware.asgi import Message, Receive, Send, respond

_WEIGHTS_IN_HOST_MEMORY = 1


async def answer_order(scope: Message, receive: Receive, send: Send, use: AdapterUse) -> None:
    """Runs the command in the request's body. Responds with its result, or 500 and the error."""
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body", False)
    try:
        result = await carry_out(ControlRequest.model_validate_json(body), scope["app"].state, use)
    except Exception as error:  # the launcher decides what to do about it
        await respond(scope, send, 500, json.dumps(str(error) or repr(error)).encode())
    else:
        await respond(scope, send, 200, json.dumps(result).encode())


async def carry_out(order: ControlRequest, state: Any, use: AdapterUse) -> object:
    """Runs one command. Returns each worker's memory for Measure, and None for the others."""
    if order.verb == "Measure":
        return await state.engine_client.collective_rpc(worker_memory.METHOD)
    if order.verb == "Sleep":
        await state.engine_client.sleep(level=_WEIGHTS_IN_HOST_MEMORY)
    elif order.verb == "Wake":
        if await state.engine_client.wake_up() is False:
            raise RuntimeError("a part of it is still asleep")
    elif order.verb == "Unload":
        await _unload(state, order.name, use)
    else:
        from vllm.entrypoints.serve.lora.protocol import LoadLoRAAdapterRequest

        request = LoadLoRAAdapterRequest(lora_name=order.name, lora_path=order.folder)
        async with use.paused(order.name):
            await _unload(state, order.name, use)
            _require_success(await state.openai_serving_models.load_lora_adapter(request))
    return None


async def _unload(state: Any, name: str, use: AdapterUse) -> None:
    """Unloads the adapter if it is loaded. After this, vLLM does not read its folder again."""
    from vllm.entrypoints.serve.lora.protocol import UnloadLoRAAdapterRequest

    models = state.openai_serving_models
    if loaded := models.lora_requests.get(name):
        _require_success(await models.unload_lora_adapter(UnloadLoRAAdapterRequest(lora_name=name)))
        await use.outlast(name)
        await state.engine_client.remove_lora(loaded.lora_int_id)


def _require_success(result: Any) -> None:
    if not isinstance(result, str):
        raise RuntimeError(result.error.message)
