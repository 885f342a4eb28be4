apiVersion: v2
name: shardlift
description: Serves language models with vLLM from pre-sharded, streamed weights
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
