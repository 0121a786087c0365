#!/bin/bash
# {{ canary }}
{{ solution }}
