- id: pulumi-quorum
  name: pulumi-quorum check
  description: Checks Consul, Nomad, Elasticsearch and OpenSearch settings.
  # With `language: node`, npm installs a Git checkout globally, and then leaves out what its build needs.
  language: script
  entry: policy/from-source.sh check .
  # A changed file is judged with the unchanged ones that it is merged with.
  pass_filenames: false
