/** The spend rule that fires on a payment to a blocked country. */
import { z } from 'zod';
import { kind } from '../kind.js';
import { country, severity } from '../terms.js';

export const geo_block = kind({
  meaning: 'A payment of any size is to one of these countries.',
  shape: { countries: z.array(country).min(1, 'must list a country').max(300), severity },
  needs: ['country'],
  test: (rule, input) =>
    rule.countries.includes(input.country) ? `the country ${input.country} is blocked` : undefined,
});
