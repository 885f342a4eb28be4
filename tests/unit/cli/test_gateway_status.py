"""How `shardlift status` shows a gateway's problems."""

from shardlift_operator.api.gateway import GatewayStatus
from shardlift_operator.cli.manifests.status_text import describe_status
from shardlift_operator.controller.plan.gateway.problems import SEPARATOR


def test_each_problem_has_one_line_although_two_conditions_carry_it():
    def condition(kind, status, *messages):
        text = {"reason": "ModelUnavailable", "message": SEPARATOR.join(messages)}
        return {"type": kind, "status": status, "lastTransitionTime": "2027-01-01T00:00:00Z"} | text

    conditions = [
        condition("Degraded", "True", "a fails.", "b fails."),
        condition("ModelsReady", "False", "a fails.", "b fails.", "c starts."),
    ]
    status = GatewayStatus.model_validate({"observedGeneration": 1, "conditions": conditions})
    assert describe_status("llm", 1, status).splitlines()[1:4] == [
        "  Degraded    ModelUnavailable: a fails.",
        "  Degraded    b fails.",
        "  Note        c starts.",
    ]
