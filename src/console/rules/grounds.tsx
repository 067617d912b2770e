/** Shows the facts that a decision was based on. */
import type { ReactNode } from 'react';
import { Card } from '../components/page.js';
import { Untrusted } from '../components/untrusted.js';
import { Facts } from '../components/values.js';
import { counted } from '../components/wording.js';
import { sentenceOf } from './kinds.js';
import { type Decision, type Rule, useBundle } from './views.js';
import { moneyInWords } from './words.js';

function windowInWords(window: Decision['context']['windows'][string]): string {
  const sums = window.map(({ amount, currency, minor_units }) =>
    amount === null || currency === null || minor_units === null
      ? 'an unknown amount'
      : moneyInWords(amount, currency, minor_units),
  );
  const count = window.reduce((total, each) => total + each.count, 0);
  return `${counted(count, 'payment')}, counting this one: ${sums.join(' and ')}`;
}

export function DecisionInputs({ decision }: { decision: Decision }): ReactNode {
  const { event, context, evidence, rules_version } = decision;
  const rules = useBundle(rules_version).data?.rules ?? [];
  const rate = evidence[0]?.usd_per_unit;
  const windows = Object.entries(context.windows).map(([id, window]) => (
    <div key={id}>
      <p>{windowInWords(window)}</p>
      <p className="muted small">
        <Untrusted text={rules.find((rule) => rule.id === id)?.name ?? id} />
      </p>
    </div>
  ));
  const terms = evidence.map(({ rule_id, rule }) => <p key={rule_id}>{sentenceOf(rule as Rule)}</p>);
  const receipt = context.receipt_confidence;
  return (
    <Card title="What it was judged on" lead="This is kept with the decision, so a replay gives the same verdict.">
      <Facts
        of={{
          'Rules that fired': terms.length > 0 && <div className="stack tight">{terms}</div>,
          'Exchange rate': rate && event.currency !== 'USD' ? `1 ${event.currency} = ${rate} USD` : null,
          Receipt: receipt === null ? 'None' : `Read with a confidence of ${receipt}`,
          'To this vendor': windows.length > 0 && windows,
        }}
      />
    </Card>
  );
}
