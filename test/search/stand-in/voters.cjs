// How a master picks the voting configuration, as both products document it.

/** `live` and `config` hold node IDs. Gives the new configuration, or the old one where that would lack a quorum. */
exports.chooseVoters = ({ live, config, excluded, master, autoShrink = true }) => {
  const score = (id) => 4 * live.includes(id) + 2 * (id === master) + config.includes(id);
  const allowed = [...new Set([...live, ...config])].filter((id) => !excluded.includes(id));
  const [present, seated] = [live, config].map((ids) => allowed.filter((id) => ids.includes(id)).length);
  const fewest = autoShrink ? (seated >= 3 ? 3 : 1) : seated;
  const size = Math.max(fewest, present % 2 === 1 ? present : present - 1);
  const chosen = allowed.toSorted((a, b) => score(b) - score(a) || (a < b ? -1 : 1)).slice(0, size);
  return exports.hasQuorum(chosen, live) ? chosen : config;
};

exports.hasQuorum = (config, ids) => config.filter((id) => ids.includes(id)).length * 2 > config.length;
