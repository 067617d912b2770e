/** Summarises a policy in words and figures, in the same way before and after it is saved. */
import type { ReactNode } from 'react';
import type { Wording } from '../components/confirm.js';
import { Group, Tick } from '../components/fields.js';
import { Figure } from '../components/figure.js';
import { Card, Notice } from '../components/page.js';
import { Term } from '../components/term.js';
import { Untrusted } from '../components/untrusted.js';
import { morePeople } from '../components/wording.js';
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

export function needsOthers(evidence: Evidence | undefined): boolean {
  return (evidence?.people_needed ?? 1) > 1;
}

/** `people` includes the author. */
export function NeedsOthers({ people = 1 }: { people: number | undefined }): ReactNode {
  return (
    people > 1 && (
      <Notice title={`It takes ${people} people to turn this on`}>
        At each operation where it reaches a risk that needs them, it approves nothing until {morePeople(people - 1)}{' '}
        {people > 2 ? 'confirm' : 'confirms'} it.
      </Notice>
    )
  );
}

/** For a change to a policy that is on. Each version is confirmed afresh. */
export function StopsUntilConfirmed(): ReactNode {
  return (
    <Notice tone="warning" title="This change stops the policy until it is confirmed again">
      A confirmation counts only for the version that was confirmed.
    </Notice>
  );
}

export function isConfirmed({ status, confirmation }: Policy): boolean {
  return status === 'on' && confirmation.by.length > 1;
}

type Described = Pick<Evidence, 'summary' | 'exposure' | 'warnings'> & { people_needed?: number };

/** The summary is untrusted: it includes the conditions' values, which an API key's holder may have proposed. */
export function ReadBack({ of }: { of: Described }): ReactNode {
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
      <NeedsOthers people={of.people_needed} />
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
      <p>{consequenceOf(evidence)}</p>
    </>
  );
}

export function consequenceOf(evidence: Evidence): string {
  const when = needsOthers(evidence) ? 'Once it is confirmed,' : 'From now on';
  return `${when} nobody is asked about what it approves, and each request is recorded under your name.`;
}

/** The label of a button that saves a policy which is on. */
export function saveOnLabel(evidence: Evidence | undefined): string {
  return needsOthers(evidence) ? 'Save and ask for confirmation' : 'Save and turn on';
}

export const ASKING = { title: 'Ask for this policy to be confirmed?', verb: 'Ask for confirmation' };

/** The question before a form saves a policy that is on. A form that is invalid goes straight to its errors. */
export function beforeSaving(mode: Mode, { evidence, error }: Preview): Wording | false {
  if (mode !== 'on' || error?.fields.length) return false;
  const children = evidence ? <OnceOn evidence={evidence} /> : <p>Nobody will be asked about what it approves.</p>;
  if (needsOthers(evidence)) return { ...ASKING, tone: 'primary', children };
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
