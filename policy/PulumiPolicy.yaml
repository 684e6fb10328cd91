runtime: nodejs
description: Blocks unsafe Consul, Nomad, Elasticsearch and OpenSearch cluster settings.
