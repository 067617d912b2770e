/** Summarises a policy in words and figures, in the same way before and after it is saved. */
import type { ReactNode } from 'react';
import type { Wording } from '../components/confirm.js';
import { Group, Tick } from '../components/fields.js';
import { Figure } from '../components/figure.js';
import { Card, Notice } from '../components/page.js';
import { Term } from '../components/term.js';
import { Untrusted } from '../components/untrusted.js';
import type { Preview } from './preview.js';
import { Disagreement } from './replay.js';
import type { Evidence, Policy, Terms } from './words.js';

function Warnings({ warnings }: { warnings: string[] }): ReactNode {
  return warnings.map((warning) => (
    <Notice key={warning} tone="warning">
      <Untrusted text={warning} />
    </Notice>
  ));
}

/** The summary is untrusted: it includes the conditions' values, which an API key's holder may have proposed. */
export function ReadBack({ of }: { of: Pick<Evidence, 'summary' | 'exposure' | 'warnings'> }): ReactNode {
  const { summary, exposure, warnings } = of;
  const isUnbounded = exposure.some(({ day }) => day === null);
  const listed = (part: 'day' | 'request'): string =>
    exposure.map((each) => each[part]?.display ?? `No limit in ${each.currency}`).join(' + ');
  return (
    <>
      <p className="policy-sentence">
        <Untrusted text={summary} />
      </p>
      {exposure.length > 0 && (
        <dl className="tiles">
          <Figure
            label="Most it could spend in a day"
            value={listed('day')}
            note={isUnbounded ? 'Give it a daily total.' : 'In any 24 hours'}
            tone={isUnbounded ? 'bad' : ''}
          />
          <Figure
            label="Largest single request"
            value={listed('request').replaceAll(' + ', ' or ')}
            note="Under today's limits"
          />
        </dl>
      )}
      <Warnings warnings={warnings} />
    </>
  );
}

/** The card that reads back a saved or proposed policy. The sentence names a risk only if the policy has no limit of its own. */
export function WhatItSays({
  terms,
  children,
}: {
  terms: Pick<Terms, 'max_risk' | 'limit'>;
  children: ReactNode;
}): ReactNode {
  const lead = terms.max_risk && !terms.limit && (
    <>
      It goes by each request's <Term of="risk" />.
    </>
  );
  return (
    <Card title="What it says" lead={lead}>
      {children}
    </Card>
  );
}

/** What follows once a policy is on, for a dialog that asks first. */
export function OnceOn({ evidence }: { evidence: Evidence }): ReactNode {
  return (
    <>
      <ReadBack of={evidence} />
      <Disagreement evidence={evidence} />
      <p>From now on nobody is asked about what it approves, and each request is recorded under your name.</p>
    </>
  );
}

/** The question before a form saves a policy that is on. A form that is invalid goes straight to its errors. */
export function beforeSaving(mode: Mode, { evidence, error }: Preview): Wording | false {
  if (mode !== 'on' || error?.fields.length) return false;
  const children = evidence ? <OnceOn evidence={evidence} /> : <p>Nobody will be asked about what it approves.</p>;
  return { title: 'Save this policy and turn it on?', verb: 'Turn on', tone: 'primary', children };
}

export type Mode = NonNullable<Policy['mode']>;

export function ModeChoice({ mode, onChange }: { mode: Mode; onChange: (mode: Mode) => void }): ReactNode {
  const choice = (value: Mode, label: string, hint: string): ReactNode => (
    <Tick type="radio" name="mode" {...{ label, hint }} checked={mode === value} onChange={() => onChange(value)} />
  );
  return (
    <Group name="mode" label="Once saved">
      {choice('trial', 'In trial.', 'It approves nothing, and you see what it would have done.')}
      {choice('on', 'On.', 'Requests go out under your name, with nobody asked.')}
    </Group>
  );
}
