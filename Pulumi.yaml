name: quorum
description: Consul and Nomad clusters that keep quorum through every change
runtime:
  name: nodejs
  options:
    typescript: false
main: dist/stacks/main.js
stackConfigDir: .quorum
