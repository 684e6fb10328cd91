// Stands in for HashiCorp's signing key. `key FILE` makes one and prints it as user data lists keys; `sign FILE` signs its input.
const { readFileSync, writeFileSync } = require("node:fs");
const openpgp = require("openpgp");
const { keyLines } = require("../../../dist/components/platforms/aws/instance/signature");

const COMMANDS = {
  async key(file) {
    const { privateKey, publicKey } = await openpgp.generateKey({
      type: "rsa",
      rsaBits: 2048,
      userIDs: { name: "Test" },
      subkeys: [],
    });
    writeFileSync(file, privateKey);
    return (await keyLines({ armored: publicKey })).join("\n");
  },
  async sign(file) {
    const signingKeys = await openpgp.readPrivateKey({ armoredKey: readFileSync(file, "utf8") });
    const message = await openpgp.createMessage({ binary: readFileSync(0) });
    return openpgp.sign({ message, signingKeys, detached: true, format: "binary" });
  },
};

COMMANDS[process.argv[2]](process.argv[3]).then((output) => process.stdout.write(output));
