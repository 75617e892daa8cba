"""A paste filter that lets Neutron's API answer reads, and nothing else."""

import json
from collections.abc import Callable, Iterable
from typing import Any

Application = Callable[[dict[str, Any], Callable[..., Any]], Iterable[bytes]]

MESSAGE = "The network API is read-only during maintenance. Try again later."
REFUSAL = json.dumps({"NeutronError": {"type": "ServiceUnavailable", "message": MESSAGE, "detail": ""}})


def read_only(application: Application, _: object) -> Application:
    def answer(environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        # Asking for a project's automatic network makes it.
        allocates = "auto-allocated-topology" in environ.get("PATH_INFO", "")
        if environ["REQUEST_METHOD"] in ("GET", "HEAD", "OPTIONS") and not allocates:
            return application(environ, start_response)
        start_response("503 Service Unavailable", [("Content-Type", "application/json")])
        return [REFUSAL.encode()]

    return answer
