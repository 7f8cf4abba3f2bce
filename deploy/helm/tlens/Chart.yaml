apiVersion: v2
name: tlens
description: A trace service for GPU kernels
type: application
version: 0.1.0
appVersion: 0.1.0
# Sidecars are on by default from this release.
kubeVersion: ">=1.29.0-0"
