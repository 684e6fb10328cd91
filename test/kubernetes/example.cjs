// The program of the `kubernetes` stack.
module.exports = require("../../dist/stacks/kubernetes").program;
