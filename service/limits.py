"""What one request may take. Past a limit it gets a quick refusal."""

MAX_BODY = 8 << 20
"""Bytes in a request."""
MAX_ANSWER = 32 << 20
"""Bytes in an answer."""
MAX_TOOL_ANSWER = 200_000
"""Bytes in an answer to a language model."""
MAX_WAITING = 256
"""Requests that wait for one worker."""
MAX_CONNECTIONS = 1000
IDLE_SECONDS = 30
"""How long a connection may be silent while none of its requests is being answered."""
MAX_SECONDS = 60
"""The most that a request may give as `seconds`, and the time limit of one that has none."""
MAX_REPLAY_SECONDS = 600
GRACE_SECONDS = 5
"""How long past its time limit a worker may run before it is killed."""
