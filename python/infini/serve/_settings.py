"""What the operator of a server decides."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    """The options of `infiniops serve`.

    Attributes:
        name: The model's id in responses.
        api_key: If set, every path but `/health` needs it as a bearer token.
        allowed_origins: The web pages that may call the server, as `http://localhost:3000`.
        any_host: Without it or an API key, `Host` must be `localhost` or an IP address.
        max_requests: Under way at once, running or queued. Each choice counts as one.
        max_body_bytes: Of a request.
        timeout: Seconds for a request, with its time in the queue.
    """

    name: str = "model"
    api_key: str | None = field(default=None, repr=False)
    allowed_origins: tuple[str, ...] = ()
    any_host: bool = False
    max_requests: int = 256
    max_body_bytes: int = 16 * 2**20
    timeout: float = 3600

    def __post_init__(self) -> None:
        if "*" in self.allowed_origins:
            raise ValueError("name each allowed origin, as http://localhost:3000; * is not taken")
        key = self.api_key
        if key is not None and not (key and all("!" <= char <= "~" for char in key)):
            raise ValueError("the API key must be printable ASCII without spaces, and not empty")
        for name in ("max_requests", "max_body_bytes", "timeout"):
            if not 0 < getattr(self, name) < 2**31:
                raise ValueError(f"{name} is {getattr(self, name)}, but must be in (0, 2**31)")
