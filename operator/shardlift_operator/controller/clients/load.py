"""Reads the vLLM metrics that drive autoscaling, from Prometheus or from the pods themselves."""

import asyncio
import contextlib
import math
import re
import ssl
import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol
from urllib.parse import urlencode

import aiohttp
from pydantic_core import from_json
from yarl import URL

from shardlift.contract.layout import HTTP_PORT
from shardlift.errors import ShardliftError
from shardlift_operator.api.prometheus import PrometheusSettings
from shardlift_operator.controller.clients.bodies import read_body
from shardlift_operator.controller.clients.forward_proxy import use_environment_proxy
from shardlift_operator.controller.clients.prometheus_auth import Authorizer, MissingCredentialError
from shardlift_operator.controller.plan.autoscale_inputs import Load

PodKey = tuple[str, str]
"""A pod's namespace and name."""

STALE_SECONDS = 90.0
_QUERY_SECONDS = 5
_METRICS = {
    "running": "vllm:num_requests_running",
    "waiting": "vllm:num_requests_waiting",
    "cache_usage": "vllm:kv_cache_usage_perc",
    "finished": "vllm:request_success_total",
}


class LoadSource(Protocol):
    async def read(self, pods: Mapping[PodKey, str]) -> dict[PodKey, Load]:
        """Returns the load of those `pods` (key to IP address) that have a fresh, valid sample."""

    async def close(self) -> None: ...


def _valid_load(values: Mapping[str, float]) -> Load | None:
    """Returns the metric values as a `Load`, or None if one is missing, negative or not finite."""
    complete = {"finished": 0.0, **values}  # a counter may be absent until it first counts
    if len(complete) <= len(_METRICS) or not all(0 <= v < math.inf for v in complete.values()):
        return None
    return Load(**complete)


def _load_query(stale_seconds: float) -> str:
    """Returns one PromQL query for the load of all pods in the cluster.

    The query names no pod or namespace, so no user's text can be injected into it.
    """
    pod = "namespace, pod"
    parts = {"sampled_at": f"max by ({pod}) (timestamp({_METRICS['running']}))"}
    for name, metric in _METRICS.items():
        fresh = f"{metric} and time() - timestamp({metric}) < {stale_seconds:g}"
        # A pod that is scraped twice has two series for each of its engines.
        once = f"max by ({pod}, engine, finished_reason) ({fresh})"
        parts[name] = f"{'max' if name == 'cache_usage' else 'sum'} by ({pod}) ({once})"
    return " or ".join(
        f'label_replace({part}, "field", "{name}", "", "")' for name, part in parts.items()
    )


class PrometheusLoad:
    """Reads the pods' load from Prometheus. Raises ShardliftError if no usable answer comes."""

    def __init__(self, settings: PrometheusSettings, stale_seconds: float = STALE_SECONDS) -> None:
        self._url = URL(settings.url.rstrip("/")) / "api/v1/query"
        self._name = f"Prometheus at {self._url.origin().with_user(None)}"
        self._authorizer = Authorizer(settings)
        # Credentials are fetched on a separate thread, so that a call to AWS STS that hangs does
        # not hold up DNS lookups in the default executor.
        self._thread = ThreadPoolExecutor(1, "prometheus")
        self._form = urlencode({"query": _load_query(stale_seconds)}).encode()
        tls = ssl.create_default_context()
        if ca_file := settings.ca_file:
            try:
                tls.load_verify_locations(ca_file)
            except OSError as error:
                raise ShardliftError(
                    f"{ca_file} is not a readable PEM certificate ({error}). Check prometheus.ca.",
                    "InvalidSettings",
                ) from error
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls), middlewares=[use_environment_proxy]
        )

    async def read(self, pods: Mapping[PodKey, str]) -> dict[PodKey, Load]:
        if not pods:
            return {}
        values: dict[PodKey, dict[str, float]] = defaultdict(dict)
        try:
            for series in await self._ask():
                labels = series["metric"]
                key = (labels.get("namespace"), labels.get("pod"))
                if key in pods:
                    values[key][labels["field"]] = float(series["value"][1])
        except MissingCredentialError as error:
            raise self._error(str(error)) from None
        except (TimeoutError, aiohttp.ClientError) as error:
            cause = str(error) or "no answer in time"
            raise self._error(
                f"cannot be reached: {cause}. Check prometheus.url and .ca"
            ) from error
        except (ValueError, KeyError, TypeError) as error:
            raise self._error("did not answer as Prometheus does. Check prometheus.url") from error
        return {key: load for key, fields in values.items() if (load := _valid_load(fields))}

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        await self._session.close()

    async def _ask(self) -> Any:
        async with asyncio.timeout(_QUERY_SECONDS):
            headers = await self._headers()
            async with self._session.post(self._url, data=self._form, headers=headers) as response:
                if (status := response.status) in (401, 403):
                    raise self._error(f"refused the query ({status}). {self._authorizer.advice}")
                if status != 200:
                    raise self._error(f"answered {status}. Check prometheus.url and its log")
                return from_json(await response.read())["data"]["result"]

    async def _headers(self) -> dict[str, str]:
        loop, request = asyncio.get_running_loop(), (str(self._url), self._form)
        return await loop.run_in_executor(self._thread, self._authorizer.headers, *request)

    def _error(self, what: str) -> ShardliftError:
        return ShardliftError(f"{self._name} {what}.", "PrometheusUnreachable", transient=True)


_PAGE_BYTES = 2 << 20
_FIELDS = {metric.encode(): name for name, metric in _METRICS.items()}
# A metrics page is mostly histograms. Parsing all of it would cost a hundred times as much.
_SAMPLE = re.compile(rb"\n(%b)(?:\{.*\})? (\S+)" % b"|".join(_FIELDS))


def _parse_page(page: bytes, sampled_at: float) -> Load | None:
    values = {"sampled_at": sampled_at}
    for metric, text in _SAMPLE.findall(b"\n" + page):
        name, value = _FIELDS[metric], float(text)
        known = values.get(name, 0.0)
        values[name] = max(value, known) if name == "cache_usage" else value + known
    return _valid_load(values)


class PodLoad:
    """Reads the load by scraping each pod's /metrics in the background.

    A pod that hangs delays no other pod, and has no load until it answers.
    """

    def __init__(self, interval: float = 2.0, port: int = HTTP_PORT) -> None:
        self._interval = interval
        self._port = port
        self._loads: dict[PodKey, Load] = {}
        self._watches: dict[tuple[PodKey, str], asyncio.Task[None]] = {}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(total=5)
        )

    async def read(self, pods: Mapping[PodKey, str]) -> dict[PodKey, Load]:
        for key, address in self._watches.keys() - pods.items():
            self._watches.pop((key, address)).cancel()
            self._loads.pop(key, None)
        for key, address in pods.items() - self._watches.keys():
            self._watches[key, address] = asyncio.create_task(self._watch(key, address))
        return dict(self._loads)

    async def close(self) -> None:
        await self.read({})
        await self._session.close()

    async def _watch(self, key: PodKey, address: str) -> None:
        url = URL.build(scheme="http", host=address, port=self._port, path="/metrics")
        while True:
            load = None
            with contextlib.suppress(TimeoutError, aiohttp.ClientError, ValueError):
                load = _parse_page(await self._fetch(url), time.time())
            if load:
                self._loads[key] = load
            else:
                self._loads.pop(key, None)
            await asyncio.sleep(self._interval)

    async def _fetch(self, url: URL) -> bytes:
        # The pod is a tenant's: it may neither send the operator elsewhere nor fill its memory.
        async with self._session.get(url, allow_redirects=False) as response:
            response.raise_for_status()
            return await read_body(response, _PAGE_BYTES)
