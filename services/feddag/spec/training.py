"""Keys of the FedDAG strategies. Where one is unset, the preset fills it in."""

from typing import Any, Literal

from feddag.spec.keys import FEDDAG, LINEAR, NEURAL, Keys, key

Acyclicity = Literal["expm", "logdet", "polynomial"]
UpdateBits = Literal[8, 16, 32]

MAX_LOCAL_STEPS = 20_000
MAX_HIDDEN_SIZE = 256
MAX_HIDDEN_LAYERS = 8
DEVICE_PATTERN = r"^(auto|cpu|cuda(:[0-9]{1,2})?)$"


def tuned(description: str, strategies: tuple[str, ...] = FEDDAG, **limits: Any) -> Any:
    """Declare a key whose default depends on the preset."""
    return key(None, description, strategies=strategies, **limits)


class TrainingKeys(Keys):
    preset: Literal["default", "paper"] = key(
        "default", "`default` needs no tuning; `paper` is Gao et al. (2023).", strategies=FEDDAG
    )
    warm_start: bool | None = tuned("Start from the graph and the candidates of `search`.")
    num_rounds: int | None = tuned("The most rounds of training.", ge=1, le=100_000)
    it_fl: int | None = tuned("Local steps per round.", ge=1, le=MAX_LOCAL_STEPS)
    it_fl_cap: int | None = tuned("An upper limit on `it-fl`; 0 for none.", ge=0)
    lr: float | None = tuned("Adam's learning rate.", gt=0)
    lambda1: float | None = tuned("The L1 penalty on the coefficients.", LINEAR, ge=0)
    l1_graph_penalty: float | None = tuned("The L1 penalty on the mask.", NEURAL, ge=0)
    graph_thres: float | None = tuned("The least coefficient or mask value of an edge.", ge=0)
    prune_cyclic: bool | None = tuned("Cut the weakest edge of each cycle left; else fail.")

    temperature: float | None = tuned("The mask is sigmoid(U / temperature).", NEURAL, gt=0)
    gumbel: bool | None = tuned("Draw the mask from a Gumbel-sigmoid at each step.", NEURAL)
    w_init: float | None = tuned("The first value of every logit in U.", NEURAL, ge=-50, le=50)
    hidden_size: int | None = tuned("Units per hidden layer.", NEURAL, ge=1, le=MAX_HIDDEN_SIZE)
    num_hidden_layers: int | None = tuned("Hidden layers.", NEURAL, ge=1, le=MAX_HIDDEN_LAYERS)
    model_seed: int | None = tuned(
        "Seeds the networks, masks and batches; `seed` if unset.", NEURAL, ge=0, lt=2**63
    )

    acyclicity: Acyclicity | None = tuned("The function h that is zero exactly for a DAG.")
    al_mode: Literal["retry", "paper"] | None = tuned(
        "When h falls too little: `retry` rolls back and raises rho; `paper` only raises rho."
    )
    rho_init: float | None = tuned("The first weight of the penalty on h squared.", gt=0)
    rho_scale: float | None = tuned("The factor by which rho rises.", gt=0)
    rho_max: float | None = tuned("The ceiling of rho.", gt=0)
    rho_runaway_factor: float | None = tuned(
        "rho also stays below this many times `rho-init`; 0 for no such limit.", ge=0
    )
    alpha_init: float | None = tuned("The first Lagrange multiplier.", ge=0)
    h_tol: float | None = tuned("Training has converged once h is this small.", ge=0)
    h_thres: float | None = tuned("h must fall to this share of its last value.", gt=0, le=1)
    init_iter: int | None = tuned("Rounds before rho and alpha first change.", ge=0)
    al_every: int | None = tuned("Rounds between changes of rho and alpha.", ge=1)
    max_retries: int | None = tuned("Rollbacks in a row before training moves on.", ge=0)
    stuck_patience: int | None = tuned(
        "With `retry`: stop after this many failures in a row at rho's ceiling.", ge=1
    )

    fraction_train: float = key(
        1.0, "The share of sites, drawn anew each round, that train.", strategies=FEDDAG, gt=0, le=1
    )
    update_bits: UpdateBits | None = tuned("Bits per entry of a site's update.")
    device: str = key(
        "cpu",
        "Where sites train: `cpu`, `cuda`, `cuda:N`, or `auto` for a GPU where there is one.",
        strategies=FEDDAG,
        pattern=DEVICE_PATTERN,
    )
