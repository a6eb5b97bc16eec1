"""From a network to a `Model`."""

from infini.models._decoder import Decoder
from infini.models._embedder import Embedder
from infini.models._generation_config import GenerationConfig
from infini.models._limits import Limits
from infini.models._model import Model
from infini.models.architectures._bert import Bert
from infini.models.architectures._network import Network
from infini.models.loading._pooling_config import PoolingConfig
from infini.models.loading._tokenizer import Tokenizer


def decoder_model(
    network: Network, limits: Limits, tokenizer: Tokenizer | None, generation: GenerationConfig
) -> Model:
    return Model(Decoder(network, limits, generation), tokenizer, generation)


def encoder_model(network: Bert, pooling: PoolingConfig, tokenizer: Tokenizer | None) -> Model:
    return Model(Embedder(network, pooling), tokenizer)
