apiVersion: v2
name: countersign
description: A forward proxy that holds an AI agent's risky calls until a person, or a capped policy, says yes.
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars are on by default from 1.29.
kubeVersion: '>=1.29.0-0'
