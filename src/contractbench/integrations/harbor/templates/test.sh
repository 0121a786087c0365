#!/bin/bash
cd /tests && exec python3 -m contractbench.integrations.harbor.verifier
