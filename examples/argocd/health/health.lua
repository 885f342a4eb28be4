-- Argo CD's health check for each of Shardlift's kinds.
-- It needs none of the libraries that Argo CD withholds, such as `string`.
local status = obj.status or {}

local function holding(kind)
  for _, condition in ipairs(status.conditions or {}) do
    if condition.type == kind and condition.status == "True" then
      return condition
    end
  end
end

local function health(state, condition)
  return { status = state, message = condition.reason .. ": " .. (condition.message or "") }
end

-- A sync waits for ever on Argo CD's own Suspended, and so would the commit that ends it.
if obj.spec.suspend then
  return { status = "Healthy", message = "Suspended: spec.suspend is true" }
end
-- What the status says of an earlier spec must neither pass nor fail this one.
if status.observedGeneration == obj.metadata.generation then
  if holding("Stalled") then
    return health("Degraded", holding("Stalled"))
  elseif holding("Ready") then
    -- A model that answers is healthy, though it may lack a replica. The message says why.
    return health("Healthy", holding("Degraded") or holding("Ready"))
  elseif holding("Reconciling") then
    return health("Progressing", holding("Reconciling"))
  end
end
return { status = "Progressing", message = "Waiting for the operator to see this spec" }
