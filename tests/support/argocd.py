"""Runs Shardlift's Argo CD health check in Lua 5.1, with only the libraries that Argo CD opens."""

import subprocess

from sandbox.paths import CHECKOUT, tool

HEALTH = CHECKOUT / "examples/argocd/health"
RUNNER = """
local check = assert(loadstring(%s))
local write, forget = io.write, debug.setmetatable
obj = %s
forget("", nil)
string, math, io, os, debug, coroutine = nil
local health = check()
write(health.status, "\\n", health.message)
"""


def argocd_health(found, script=None):
    """Returns an object's health status and message, as Argo CD would show them."""
    program = RUNNER % (to_lua(script or (HEALTH / "health.lua").read_text()), to_lua(found))
    done = subprocess.run([tool("lua5.1"), "-"], input=program, capture_output=True, text=True)
    assert not done.stderr, done.stderr
    return tuple(done.stdout.split("\n", 1))


def to_lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{to_lua(k)}]={to_lua(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(to_lua, value)) + "}"
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte:03d}" for byte in value.encode()) + '"'
    return "nil" if value is None else str(value).lower()
