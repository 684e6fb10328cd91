apiVersion: v2
name: neighbour
version: 1.0.0
description: Uses the servers by the same values as the Consul chart.
