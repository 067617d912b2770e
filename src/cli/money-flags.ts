/** Checks `--currency` and `--units`, which say what an amount means where nothing else does. */
import { type GivenMoney, UNIT_KINDS } from '../config/openapi/amounts.js';
import { ImportError } from '../config/openapi/node.js';
import { isIsoCurrency } from '../engine/money.js';

export function givenMoneyOf(flags: { currency?: string | undefined; units?: string | undefined }): GivenMoney {
  const currency = flags.currency?.toUpperCase();
  if (currency !== undefined && !isIsoCurrency(currency)) {
    throw new ImportError('currency', 'It must be an ISO 4217 code, such as GBP.');
  }
  const units = UNIT_KINDS.find((kind) => kind === flags.units?.toLowerCase());
  if (flags.units !== undefined && !units) throw new ImportError('units', 'It must be minor or whole.');
  return { currency, units };
}
