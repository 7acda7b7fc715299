"""Stable-Baselines3's PPO on CartPole."""

from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CheckpointCallback

model = PPO("MlpPolicy", "CartPole-v1", n_steps=512, seed=0, device="cpu", verbose=1)
model.learn(5120, callback=CheckpointCallback(2560, "out"))
