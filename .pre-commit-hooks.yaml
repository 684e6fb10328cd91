- id: pulumi-quorum
  name: pulumi-quorum check
  description: Checks Consul, Nomad, Elasticsearch and OpenSearch settings.
  language: node
  entry: pulumi-quorum check .
  # A changed file is judged with the unchanged ones that it is merged with.
  pass_filenames: false
