/**
 * Is this request let out, with no person's answer to help it? The rules at their plainest, sharing no code with the
 * product. A world is `{ now, ceiling, gates, bands, policies, past }`, where `past` lists every call that was let out.
 */
export const DAY = 24 * 60 * 60 * 1000;
export const ISO_UNITS = { GBP: 2, JPY: 0, KWD: 3 };
const rank = (risk) => ['none', 'low', 'medium', 'high'].indexOf(risk);

export function bandsOf(world, gate) {
  const { currency, minor_units } = gate.amount ?? {};
  const own = world.bands[gate.name];
  const shared = world.bands[currency];
  const band = (level) => {
    if (own || !shared) return (own ?? gate.bands)?.[level] ?? 0;
    return Math.floor(((shared[level] ?? 0) * 10 ** minor_units) / 10 ** ISO_UNITS[currency]);
  };
  const { medium = Infinity, high = Infinity } = gate.floor ?? {};
  return {
    low: gate.risk === 'low' ? 0 : Math.min(band('low'), medium, high),
    medium: gate.risk === 'high' ? Math.min(band('medium'), high) : 0,
  };
}

export function amountOf({ amount }, body) {
  const isTrusted = amount && (!amount.currency_field || body.currency === amount.currency);
  return isTrusted && Number.isInteger(body.amount) ? body.amount : NaN;
}

export function riskOf(world, gate, amount) {
  const { low, medium } = bandsOf(world, gate);
  if (!(amount >= 0)) return gate.risk;
  if (amount >= gate.floor?.high) return 'high';
  if (amount >= gate.floor?.medium && gate.risk === 'low') return 'medium';
  return amount < low ? 'low' : amount < medium ? 'medium' : gate.risk;
}

export function selects(world, policy, gate) {
  if (policy.selector === 'risk') return rank(riskOf(world, gate, gate.amount && 0)) <= rank(policy.max_risk);
  if (policy.selector === 'act') return policy.requires === gate.requires;
  return ['skill_id', 'requires', 'matches'].every((part) => policy[part] === gate[part]);
}

/** A policy's own limit, in the gate's units. */
function limitOf({ limit }, { amount, floor }) {
  const figure = Math.floor((limit.under * 10 ** amount.minor_units) / 10 ** ISO_UNITS[limit.currency]);
  return Math.min(figure, ...Object.values(floor ?? {}));
}

export const covers = (world, policy, gate) =>
  selects(world, policy, gate) &&
  !policy.except?.some((each) => Object.keys(each).every((part) => each[part] === gate[part])) &&
  policy.conditions.every(({ field, op }) => (/[<>]/.test(op) ? gate.numbers : gate.binds).includes(field)) &&
  (!policy.sum_per_day || gate.numbers.includes(policy.sum_per_day.field)) &&
  (!policy.limit || policy.limit.currency === gate.amount?.currency) &&
  (!policy.daily_totals || !gate.amount || gate.amount.currency in policy.daily_totals);

const specificity = (policy) => ({ risk: 0, act: 2, operation: 4 })[policy.selector] + (policy.agent_id ? 1 : 0);
const listings = (policy) => policy.conditions.filter(({ op }) => op === '=' || op === 'in');
const share = (a, b) =>
  (a.if_present && b.if_present) || [a.value].flat().some((value) => [b.value].flat().includes(value));
const areApart = (p, q) => listings(p).some((a) => listings(q).some((b) => a.field === b.field && !share(a, b)));

const fieldsOf = (policy) => [...policy.conditions, policy.sum_per_day ?? []].flat().map(({ field }) => field);
const currenciesOf = ({ limit, daily_totals }) =>
  limit ? [limit.currency] : Object.keys(daily_totals ?? { ...ISO_UNITS, any: 0 });
const isAmong = (some, all) => some.every((each) => all.includes(each));
const isBroader = (p, q) => isAmong(fieldsOf(p), fieldsOf(q)) && isAmong(currenciesOf(q), currenciesOf(p));

/** Those of a policy's terms, today's or earlier ones, by which it keeps others off an agent's gate. */
export const claims = (world, policy, agent, gate, all = policy.placed) =>
  all.filter(
    (terms) =>
      (terms.agent_id ?? agent) === agent &&
      (selects(world, terms, gate) || (terms.selector === 'risk' && policy.held.includes(gate.key))),
  );

/** The policies that speak for an agent at a gate. */
export function chosen(world, agent, gate) {
  const standing = world.policies.filter((policy) => !policy.revoked && policy.placed.length > 0);
  const holders = standing.filter((policy) => claims(world, policy, agent, gate, [policy]).length > 0);
  if (gate.auto === 'never' || holders.some(({ effect }) => effect === 'exclude')) return [];
  // Under its own limit an amount is low risk, which every exclusion by risk takes in.
  const excludesLow = standing.some(
    (q) => q.effect === 'exclude' && q.selector === 'risk' && (q.agent_id ?? agent) === agent,
  );
  const outranks = (q, p) => claims(world, q, agent, gate).some((terms) => specificity(terms) > specificity(p));
  const ties = (q, p) =>
    holders.includes(q) &&
    specificity(q) === specificity(p) &&
    !areApart(p, q) &&
    (covers(world, q, gate) || isBroader(p, q));
  return holders
    .filter((p) => covers(world, p, gate) && !(p.limit && excludesLow))
    .filter((p) => !standing.some((q) => q !== p && (outranks(q, p) || ties(q, p))))
    .filter((p) => p.mode === 'on' && p.accepted.includes(gate.key) && !p.lapsed && world.now < p.expires);
}

export function holds({ op, value, if_present }, given) {
  if (given === undefined) return !!if_present;
  // Null stands for a value that was cut, or that an item lacks. It fails the negative tests too.
  if (given === null || (/[<>]/.test(op) && !Number.isInteger(given))) return false;
  if (op === '=' || op === 'in') return [value].flat().includes(given);
  if (op === '!=' || op === 'not_in') return ![value].flat().includes(given);
  return { '<': given < value, '<=': given <= value, '>': given > value, '>=': given >= value }[op];
}

function admits(world, policy, { gate, body }) {
  const mayBeNegative = (name) => policy.conditions.some(({ field, op }) => field === name && /^(>=?|=|in)$/.test(op));
  const isSound = (name) => Number.isInteger(body[name]) && (body[name] >= 0 || mayBeNegative(name));
  const amount = amountOf(gate, body);
  const risk = rank(policy.limit ? 'low' : riskOf(world, gate, amount));
  return (
    (!policy.limit || (amount >= 0 && amount < limitOf(policy, gate))) &&
    (!gate.amount || !fieldsOf(policy).includes('amount') || !Number.isNaN(amount)) &&
    Object.keys(body).every((name) => gate.binds.includes(name) || gate.free.includes(name)) &&
    policy.conditions.every((condition) => holds(condition, body[condition.field])) &&
    gate.numbers.every((name) => isSound(name) || !(name in body || name === gate.amount?.field)) &&
    risk <= Math.min(rank(world.ceiling), rank(policy.max_risk ?? 'high'))
  );
}

/** What is left under each of a policy's caps after these calls, by the name of the refusal for passing it. */
export function room(world, policy, calls, { turn, gate: { amount } }) {
  const all = calls.filter((call) => call.policy === policy.id);
  const day = all.filter((call) => world.now - call.at < DAY);
  const sum = (of) => day.reduce((total, call) => total + (Math.ceil(Math.abs(of(call))) || 0), 0);
  const summed = ({ gate, body }) => gate.numbers.includes(policy.sum_per_day?.field) && body[policy.sum_per_day.field];
  const money = ({ gate, body }) =>
    gate.amount?.currency === amount?.currency &&
    (amountOf(gate, body) * 10 ** ISO_UNITS[amount?.currency]) / 10 ** gate.amount?.minor_units;
  return {
    over_per_turn: policy.per_turn - all.filter((call) => call.turn === turn).length,
    over_per_day: policy.per_day - day.length,
    over_sum_per_day: (policy.sum_per_day?.max ?? Infinity) - sum(summed),
    over_daily_total: (policy.daily_totals?.[amount?.currency] ?? Infinity) - sum(money),
  };
}

const canCount = (policy, { gate, body }) =>
  (!policy.sum_per_day || policy.sum_per_day.field in body) &&
  (!policy.daily_totals || !gate.amount || !Number.isNaN(amountOf(gate, body)));

/** A turn token has a policy only on the terms that it began with. An agent key has no `began`. */
function isCommitted(world, { began = world, agent }, policy, gate) {
  const terms = (then) => JSON.stringify([then.ceiling, policy.limit ?? bandsOf(then, gate)]);
  const had = chosen(began, agent, gate).some(({ id, version }) => id === policy.id && version === policy.version);
  return had && terms(began) === terms(world);
}

/** Gives `{ calls }` to add to the past, one for each gate; or else `{ refused }`, with the cap if it was one. */
export function judge(world, { turn, path, body }) {
  const calls = [];
  for (const gate of world.gates.filter(({ matches }) => matches === `POST ${path}`)) {
    const call = { at: world.now, turn: turn.id, gate, body };
    const policy = chosen(world, turn.agent, gate).find((each) => admits(world, each, call) && canCount(each, call));
    if (!policy || !isCommitted(world, turn, policy, gate)) return { refused: true };
    calls.push({ ...call, policy: policy.id });
    const left = room(world, policy, [...world.past, ...calls], call);
    const cap = Object.keys(left).find((name) => left[name] < 0);
    if (cap) return { refused: true, cap, policy: policy.id };
  }
  return { calls };
}
