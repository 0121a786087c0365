#!/bin/sh
export MSWEA_CONFIGURED=true MSWEA_COST_TRACKING=ignore_errors LITELLM_LOCAL_MODEL_COST_MAP=True
exec mini -y --exit-immediately -m openai/contractbench-probe -t "$(cat)"
