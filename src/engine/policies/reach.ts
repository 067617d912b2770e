/** Works out which risks a policy, or a change of bands, has an effect on. */
import { type Bands, type Ceiling, exceeds, highestRiskOf, rangesOf, type Risk, riskOf, tighter } from '../risk.js';
import { type BandedGate, limitAt, type Terms } from './policy.js';

/**
 * The risks of the requests that a policy could approve at a gate, as a person would be asked about them. The policy's
 * own limit does not make a request low risk here. Its conditions are ignored, so this may list too many.
 */
export function risksReachedAt(terms: Terms, { gate, bands }: BandedGate, ceiling: Ceiling): Risk[] {
  const bound = tighter(ceiling, terms.max_risk);
  if (!gate.amount || bound === 'none') return exceeds(gate.risk, bound) ? [] : [gate.risk];
  const limit = limitAt(terms, gate);
  const ranges = rangesOf(gate, bands);
  if (limit !== undefined) return ranges.filter(({ from }) => from < limit).map(({ risk }) => risk);
  const ofUntrustedAmount = exceeds(highestRiskOf(gate), bound) ? [] : [gate.risk];
  return [...ranges.map(({ risk }) => risk).filter((risk) => !exceeds(risk, bound)), ...ofUntrustedAmount];
}

/** The old and new risk of each range of amounts whose risk differs between two sets of bands. */
export function risksMoved(gate: Parameters<typeof riskOf>[0], before: Bands, after: Bands): [from: Risk, to: Risk][] {
  return [...rangesOf(gate, before), ...rangesOf(gate, after)]
    .map(({ from }): [Risk, Risk] => [riskOf(gate, before, BigInt(from)), riskOf(gate, after, BigInt(from))])
    .filter(([from, to]) => from !== to);
}
