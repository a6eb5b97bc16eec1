"""A network that generates, and its engine."""

from infini import ops
from infini.models._engine import Engine
from infini.models._generation_config import GenerationConfig
from infini.models._limits import Limits
from infini.models._request import require_no_capture
from infini.models._step_graph import closing_captures, record_step
from infini.models.architectures._kv_cache import PAGE_SIZE, pages_for
from infini.models.architectures._network import Network

_MIN_DEFAULT_CACHE_TOKENS = 8192


class Decoder:
    def __init__(self, network: Network, limits: Limits, generation: GenerationConfig) -> None:
        self.network = network
        self.limits = limits
        self._generation = generation
        default = max(network.dimensions.context_length, _MIN_DEFAULT_CACHE_TOKENS)
        self.cache_tokens = pages_for(limits.cache_tokens or default) * PAGE_SIZE
        self._made: dict[type, Engine] = {}

    def engine(self) -> Engine:
        """It is made at its first use, under no lock that Ctrl-C or a fork could leave held."""
        if not self._made:
            engine = Engine(
                self.record(min(self.network.dimensions.context_length, self.cache_tokens)),
                cache_tokens=self.cache_tokens,
                prefix_cache_tokens=self.limits.prefix_cache_tokens,
            )
            self._made.setdefault(Engine, engine)
        return self._made[Engine]

    def record(self, max_length: int) -> ops.Graph:
        """The step graph, for sequences of up to `max_length` tokens."""
        require_no_capture()
        network, device = self.network, self.network.device
        settings = {
            "context_length": ops.tensor([max_length], ops.int64, device),
            "repetition_penalty": ops.tensor(
                [self._generation.repetition_penalty], ops.float32, device
            ),
        }
        # A config may name an end token that the model can never give.
        vocab_size = network.dimensions.vocab_size
        if ends := sorted(end for end in self._generation.eos_token_ids if 0 <= end < vocab_size):
            settings["stop_tokens"] = ops.tensor(ends, ops.int64, device)
        table, limits = network.position_table(max_length), self.limits
        with closing_captures():
            return record_step(
                network, table, limits.max_batch, limits.cache_dtype, settings=settings
            )
