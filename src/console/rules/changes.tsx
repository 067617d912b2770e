/** Shows how a new bundle of spend rules differs from the active one. */
import type { ReactNode } from 'react';
import { Loaded } from '../components/loaded.js';
import { Card } from '../components/page.js';
import { Untrusted } from '../components/untrusted.js';
import { Facts } from '../components/values.js';
import { sentenceOf } from './kinds.js';
import { RuleWords } from './rule-words.js';
import { type Preview, type Rule, useBundle } from './views.js';

type Contents = Omit<Preview['bundle'], 'version'>;

/** `to` is the new bundle as the server parsed it. */
export function Changes({ to, active }: { to: Contents; active: string | null }): ReactNode {
  const inForce = useBundle(active);
  return (
    <Card title={active === null ? 'What you are publishing' : `What changes from version ${active}`}>
      {active === null ? (
        <Differences from={{ rules: [], usd_per_unit: {} }} to={to} />
      ) : (
        <Loaded from={inForce}>{(from) => <Differences from={from} to={to} />}</Loaded>
      )}
    </Card>
  );
}

const inFull = (rule: Rule): string => `${rule.name}${rule.enabled ? '' : ' (off)'}. ${sentenceOf(rule)}`;

function Differences({ from, to }: { from: Contents; to: Contents }): ReactNode {
  const sameRuleIn = ({ rules }: Contents, { id }: Rule): Rule | undefined => rules.find((rule) => rule.id === id);
  const listOf = (rules: Rule[], before?: Contents): ReactNode =>
    rules.length > 0 && (
      <ul className="ruled">
        {rules.map((rule) => (
          <li key={rule.id} className="stack tight">
            <RuleWords rule={rule} />
            {before && (
              <p className="muted small rule-was">
                <Untrusted text={`Was: ${inFull(sameRuleIn(before, rule)!)}`} />
              </p>
            )}
          </li>
        ))}
      </ul>
    );
  const rates = Object.keys({ ...from.usd_per_unit, ...to.usd_per_unit })
    .filter((code) => from.usd_per_unit[code] !== to.usd_per_unit[code])
    .map((code) => `${code} from ${from.usd_per_unit[code] ?? 'no rate'} to ${to.usd_per_unit[code] ?? 'no rate'}`);

  const differences = {
    Removed: listOf(from.rules.filter((rule) => !sameRuleIn(to, rule))),
    Changed: listOf(
      to.rules.filter((rule) => inFull(sameRuleIn(from, rule) ?? rule) !== inFull(rule)),
      from,
    ),
    Added: listOf(to.rules.filter((rule) => !sameRuleIn(from, rule))),
    Rates: rates.length > 0 && rates.join('; '),
  };
  if (!Object.values(differences).some(Boolean)) return <p>No rule or rate is different.</p>;
  return (
    <div className="rule-changes">
      <Facts of={differences} />
    </div>
  );
}
