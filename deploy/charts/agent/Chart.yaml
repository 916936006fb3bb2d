apiVersion: v2
name: muster-agent
description: The muster agent, for its own cluster, for some of its namespaces, or for other clusters
version: 0.1.0
appVersion: 0.1.0
