"""PFNet's own settings."""

import dataclasses

from zs3d_jax.io.settings import TrainingSettings, setting


@dataclasses.dataclass(frozen=True)
class PfNetSettings(TrainingSettings):
    features: str = setting("edges", "The layer to generate.", choices=("edges", "last", "both"))
    centre_vectors: bool = setting(True, "Take the seen classes' mean off every class vector.")
    beta: float = setting(0.1, "The weight of the semantic regularizer.", least=0)
    noise: int = setting(32, "The size of the generator's noise.", least=1)
    hidden: int = setting(256, "Hidden width of generator, critic and regularizer.", least=1)
    gan_steps: int = setting(2000, "Generator steps.", least=1)
    critic_steps: int = setting(5, "Critic steps a generator step.", least=1)
    gan_batch_size: int = setting(128, "Points a step.", least=1)
    gan_learning_rate: float = setting(0.0005, "Adam's rate for all three.", least=0)
    synthetic_seen: int = setting(20000, "Generated features a seen class.", least=1)
    synthetic_unseen: int = setting(
        0,
        "The same for an unseen class; 0 balances the two sides on held-out seen classes.",
        least=0,
        role="scoring",
    )
    classifier_epochs: float = setting(10.0, "Passes over the generated features.", least=0)
    classifier_batch_size: int = setting(4096, "Features a classifier step.", least=1)
    classifier_learning_rate: float = setting(0.0001, "Adam's rate for the classifiers.", least=0)
