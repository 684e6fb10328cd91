// Loaded into the provider process: certificates are issued as if this were four and a half years ago.
const { now } = Date;
Date.now = () => now() - (new Error().stack.includes("pki.js") ? 4.5 * 365 * 86_400_000 : 0);
