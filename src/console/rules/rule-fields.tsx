/** The fields for one rule in the spend rule editor. */
import { type ReactNode, useEffect, useRef } from 'react';
import { Badge } from '../components/badge.js';
import { Input, Select, Tick } from '../components/fields.js';
import { useField } from '../components/form.js';
import { Untrusted } from '../components/untrusted.js';
import { KINDS, type Term } from './kinds.js';
import { RuleWords } from './rule-words.js';
import type { RuleDraft } from './typed.js';

const FIELDS: Record<Exclude<Term, 'severity'>, { label: string; hint?: string; inputMode?: 'decimal' | 'numeric' }> = {
  amount: { label: 'Amount', hint: 'In whole units, such as 250 or 12.50.', inputMode: 'decimal' },
  currency: { label: 'Currency', hint: 'USD, or one that has a rate.' },
  mccs: { label: 'Merchant categories', hint: 'Codes or ranges: 5812, 3000-3299.' },
  countries: { label: 'Countries', hint: 'ISO codes: IR, KP.' },
  from: { label: 'Allowed from' },
  to: { label: 'Allowed until' },
  timezone: { label: 'Time zone', hint: 'Such as Europe/Lisbon.' },
  count: { label: 'Payments, at least', inputMode: 'numeric' },
  window_days: { label: 'Within days', inputMode: 'numeric' },
};

interface RuleFieldsProps {
  rule: RuleDraft;
  /** The rule's path in the API's errors, such as `rules[2]`. */
  path: string;
  isNew: boolean;
  onChange: (rule: RuleDraft) => void;
  onRemove: () => void;
}

/** Collapsed until the user opens it, unless the rule is new or has an error. */
export function RuleFields({ rule, path, isNew, onChange, onRemove }: RuleFieldsProps): ReactNode {
  const details = useRef<HTMLDetailsElement>(null);
  const { error } = useField(path);
  useEffect(() => {
    if (error !== undefined || isNew) details.current!.open = true;
  }, [error, isNew]);
  useEffect(() => {
    if (isNew) details.current!.querySelector('input')?.focus();
  }, [isNew]);

  const change = (changes: Partial<RuleDraft>): void => onChange({ ...rule, ...changes, source: undefined });
  const fieldOf = (term: Term): ReactNode => {
    const wiring = {
      name: `${path}.${term}`,
      value: rule.terms[term],
      onChange: ({ target }: { target: { value: string } }) =>
        change({ terms: { ...rule.terms, [term]: target.value } }),
    };
    if (term === 'severity') {
      return (
        <Select
          key={term}
          label="When it fires"
          options={[
            ['flag', 'Flag for a person'],
            ['deny', 'Deny'],
          ]}
          {...wiring}
        />
      );
    }
    const { label, ...rest } = FIELDS[term];
    const isOptional = term === 'mccs' && rule.kind !== 'mcc_block';
    return <Input key={term} label={isOptional ? `${label} (blank for all)` : label} {...rest} {...wiring} />;
  };

  return (
    <details ref={details} className="rule-fields">
      <summary>
        {rule.source ? (
          <RuleWords rule={rule.source} />
        ) : (
          <span className="rule-words">
            <span>
              <Badge>Edited</Badge>
            </span>
            <strong>
              <Untrusted text={rule.name || rule.id} />
            </strong>
            <span className="muted">{KINDS[rule.kind].label}. It is read back to you before you publish.</span>
          </span>
        )}
      </summary>
      <div className="stack">
        <div className="columns">
          <Input
            name={`${path}.name`}
            label="Name"
            value={rule.name}
            onChange={({ target }) => change({ name: target.value })}
          />
          <Input
            name={`${path}.id`}
            label="Id"
            value={rule.id}
            onChange={({ target }) => change({ id: target.value })}
          />
        </div>
        <div className="columns">{(Object.keys(rule.terms) as Term[]).map(fieldOf)}</div>
        <div className="spread">
          <Tick
            label="Switched on"
            checked={rule.enabled}
            onChange={({ target }) => change({ enabled: target.checked })}
          />
          <button type="button" className="button small danger" onClick={onRemove}>
            Remove rule
          </button>
        </div>
      </div>
    </details>
  );
}
