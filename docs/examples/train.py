"""Stable-Baselines3 trains on our env, and we grade a DQN's Q and a PPO critic as they learn."""

import gymnasium as gym
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback

import evaluators as ev

ENV = "gridworld_env:SuttonGrid-v0"
GAMMA = 0.9
STEPS = 20_480
GRADES = 5

env = gym.make(ENV)
states = torch.arange(env.observation_space.n)


def grade_dqn(agent):
    """With no policy: Q against Q*, and the regret of acting greedily."""
    return ev.grade(env, gamma=GAMMA, q=agent.q_net(states))


def grade_ppo(agent):
    """A critic estimates the values of its own actor, so it is compared with those."""
    actor = agent.policy.get_distribution(states).distribution.probs
    return ev.grade(env, actor, gamma=GAMMA, values=agent.policy.predict_values(states))


class Grading(BaseCallback):
    def __init__(self, grade):
        super().__init__()
        self.grade = grade

    def _on_step(self):
        if self.num_timesteps % (STEPS // GRADES) == 0:
            grade = self.grade(self.model)
            print(f"{self.num_timesteps:6} {grade.regret:8.3f} {grade.rms_error:10.3f} {grade.weighted_error:15.3f}")
        return True


common = {"gamma": GAMMA, "learning_rate": 1e-3, "seed": 0, "device": "cpu"}
dqn = DQN("MlpPolicy", gym.make(ENV), target_update_interval=250, exploration_fraction=0.5, **common)
ppo = PPO("MlpPolicy", gym.make(ENV), n_steps=512, **common)
uniform = ev.grade(env, "uniform", gamma=GAMMA)

for agent, grade in [(dqn, grade_dqn), (ppo, grade_ppo)]:
    print(f"{type(agent).__name__}\n steps   regret  RMS error  weighted error")
    agent.learn(STEPS, callback=Grading(grade))
    print(f"\n{grade(agent)}\n")
    assert grade(agent).regret < uniform.regret
