/** Works out a call's risk level from its gate's base risk, its amount, the bands and the floor. */

export const RISKS = ['low', 'medium', 'high'] as const;
export type Risk = (typeof RISKS)[number];

export const CEILINGS = ['none', ...RISKS] as const;
export type Ceiling = (typeof CEILINGS)[number];

/** An amount below a level's band has that level. */
export type Bands = { low?: number | undefined; medium?: number | undefined };

/** An amount at or above a level's floor has at least that level, whatever the bands say. */
export type Floor = { medium?: number | undefined; high?: number | undefined };

export const BAND_LEVELS = ['low', 'medium'] as const;
const FLOOR_LEVELS = ['medium', 'high'] as const;

export function rank(level: Ceiling): number {
  return CEILINGS.indexOf(level);
}

export function exceeds(level: Ceiling, bound: Ceiling): boolean {
  return rank(level) > rank(bound);
}

export function tighter(first: Ceiling, second: Ceiling | null): Ceiling {
  return second !== null && exceeds(first, second) ? second : first;
}

/** An amount that is missing, unreadable or negative is not trusted. */
export function isTrusted(amount: bigint | undefined): amount is bigint {
  return amount !== undefined && amount >= 0n;
}

/** The highest risk that a request to this gate can have. */
export function highestRiskOf({ risk, floor }: { risk: Risk; floor?: Floor | undefined }): Risk {
  return FLOOR_LEVELS.findLast((level) => floor?.[level] !== undefined && exceeds(level, risk)) ?? risk;
}

/** If the amount is not trusted, the call gets the gate's base risk. */
export function riskOf(
  gate: { risk: Risk; floor?: Floor | undefined },
  bands: Bands,
  amount: bigint | undefined,
): Risk {
  if (!isTrusted(amount)) return gate.risk;
  const banded = BAND_LEVELS.find((level) => exceeds(gate.risk, level) && amount < (bands[level] ?? 0)) ?? gate.risk;
  const floored = FLOOR_LEVELS.findLast((level) => amount >= (gate.floor?.[level] ?? Infinity));
  return floored !== undefined && exceeds(floored, banded) ? floored : banded;
}

/** The upper limit for a level's band, which is the lowest floor of any higher level. */
export function floorAbove(level: Risk, floor: Floor | undefined): number {
  return Math.min(...FLOOR_LEVELS.map((above) => (exceeds(above, level) ? (floor?.[above] ?? Infinity) : Infinity)));
}

/** The first band that conflicts with this base risk and floor, and the reason. */
export function bandFault(bands: Bands, base: Risk, floor?: Floor): { level: Risk; cause: string } | undefined {
  for (const level of BAND_LEVELS) {
    const band = bands[level];
    if (band === undefined) continue;
    if (!exceeds(base, level)) return { level, cause: `a band must be for a level below the risk, which is ${base}` };
    if (level === 'medium' && band <= (bands.low ?? 0)) return { level, cause: 'must be above the low band' };
    const limit = floorAbove(level, floor);
    if (band > limit) return { level, cause: `${band} is past the floor of ${limit}` };
  }
  return undefined;
}

/** The amounts that have one risk level: from `from` inclusive to `under` exclusive. */
export interface Range {
  risk: Risk;
  from: number;
  under: number | null;
}

/** Divides all amounts from zero upwards into ranges by their risk. */
export function rangesOf(gate: { risk: Risk; floor?: Floor | undefined }, bands: Bands): Range[] {
  const edges = [0, bands.low, bands.medium, gate.floor?.medium, gate.floor?.high].filter((edge) => edge !== undefined);
  return edges
    .toSorted((a, b) => a - b)
    .map((from) => ({ from, risk: riskOf(gate, bands, BigInt(from)) }))
    .filter(({ risk }, index, all) => risk !== all[index - 1]?.risk)
    .map((start, index, all) => ({ ...start, under: all[index + 1]?.from ?? null }));
}
