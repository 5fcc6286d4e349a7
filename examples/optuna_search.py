"""Optuna driving a jitted jaxct objective. Continuous parameters are traced, so it compiles once."""

import jax
import optuna

import jaxct

clean = jaxct.ct.body_phantom(128)
noisy = jaxct.ct.simulate(clean, pixel_size=2.8, photons=1e4, views=200, filter="ramp")
noise = jaxct.estimate_noise(noisy)


@jax.jit
def psnr(weight: float, alpha: float) -> jax.Array:
    output = jaxct.denoise(noisy, "eadtv", noise=noise, weight=weight, alpha=alpha)
    return jaxct.metrics.psnr(output, clean, data_range=2000)


def objective(trial: optuna.Trial) -> float:
    return float(psnr(trial.suggest_float("weight", 0.05, 5, log=True), trial.suggest_float("alpha", 1, 10)))


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=30)
print(study.best_params, f"{study.best_value:.2f} dB")
