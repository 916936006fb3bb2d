apiVersion: v2
name: muster-hub
description: The muster hub, with its documents stored in the management cluster
version: 0.1.0
appVersion: 0.1.0
