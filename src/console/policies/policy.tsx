/** A policy's page: its terms, status, trial results and versions. */
import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect } from 'react';
import { Link, useParams } from 'react-router';
import type { versionView } from '../../control/policies/view.js';
import { api, at, withQuery } from '../api/client.js';
import { useGet, usePaged } from '../api/hooks.js';
import type { View } from '../api/wire.js';
import { Figure } from '../components/figure.js';
import { Loaded, More } from '../components/loaded.js';
import { Card, Page } from '../components/page.js';
import { Names } from '../components/people.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { Facts } from '../components/values.js';
import { counted } from '../components/wording.js';
import { PolicyActions } from './actions.js';
import { PermissionNotice } from './authority.js';
import { ToConfirm } from './confirmation.js';
import { Coverage } from './coverage.js';
import { ReadBack, WhatItSays } from './read-back.js';
import { Disagreement, Replay } from './replay.js';
import { Standing } from './standing.js';
import { Usage } from './usage.js';
import { Waiting } from './waiting.js';
import { BACK, CHOICES, type Choices, type Evidence, POLICIES, type Policy } from './words.js';

const TRIAL_REFRESH_MS = 10_000;

const CAUSES = {
  created: 'Written',
  edited: 'Changed',
  expired: 'Ended',
  suspended: 'Put back in trial after a dispute',
};

export function PolicyPage(): ReactNode {
  const path = at`/v1/approval-policies/${useParams().id ?? ''}`;
  const loading = useGet<Policy>(path, { fresh: true, live: true });
  const evidence = useQuery({
    queryKey: [`${path}/evidence`],
    queryFn: () => api.get<Evidence>(`${path}/evidence`),
    // A trial gathers results without any change to the policy.
    refetchInterval: loading.data?.status === 'trial' && TRIAL_REFRESH_MS,
    gcTime: 0,
  });
  const choices = useGet<Choices>(CHOICES, { fresh: true });
  // The evidence costs too much to poll for as often, so it and the choices follow the policy.
  const { version, usage, waiting, confirmation } = loading.data ?? {};
  const state = version && JSON.stringify([version, usage, waiting, confirmation]);
  const [refetchEvidence, refetchChoices] = [evidence.refetch, choices.refetch];
  useEffect(() => {
    if (!state) return;
    void refetchEvidence();
    refetchChoices();
  }, [state, refetchEvidence, refetchChoices]);
  return (
    <Page title={loading.data?.name ?? 'Policy'} back={BACK} narrow>
      <Loaded from={loading}>
        {(policy) => (
          <>
            <Standing policy={policy} />
            <WhatItSays terms={policy}>
              <ReadBack of={{ ...policy, warnings: notInBanner(policy) }} />
              {policy.status === 'on' && policy.effect === 'include' && <Usage policy={policy} />}
              {policy.status === 'trial' && evidence.data && <Disagreement evidence={evidence.data} />}
              <PolicyActions policy={policy} />
            </WhatItSays>
            <Loaded from={choices}>
              {(all) => (
                <>
                  <ToConfirm policy={policy} choices={all} evidence={evidence.data} />
                  {policy.status !== 'revoked' && <PermissionNotice choices={all} what="change or stop this policy" />}
                  <Waiting policy={policy} choices={all} />
                </>
              )}
            </Loaded>
            {policy.status !== 'revoked' && (
              <Card title="What it covers" lead={policy.status !== 'on' && 'Once it is on.'}>
                <Coverage
                  unconfirmed={policy.confirmation.gates}
                  of={policy.coverage}
                  isExclusion={policy.effect === 'exclude'}
                />
              </Card>
            )}
            {policy.effect === 'include' && policy.status !== 'revoked' && (
              <Loaded from={evidence}>
                {(loaded) => (
                  <>
                    {(policy.status === 'trial' || loaded.trial.asked > 0) && <Trial trial={loaded.trial} />}
                    <Card
                      title="Against past requests"
                      lead="The last fifty that people were asked about, judged by its terms of today."
                    >
                      <Replay evidence={loaded} />
                    </Card>
                  </>
                )}
              </Loaded>
            )}
            <Details policy={policy} approvedCount={evidence.data?.auto_approved} />
            <Versions id={policy.id} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function notInBanner({ warnings, standing }: Policy): string[] {
  return warnings.filter((warning) => !standing.reasons.some(({ why }) => why === warning));
}

function Trial({ trial: { asked, approved, declined } }: { trial: Evidence['trial'] }): ReactNode {
  if (asked === 0) {
    return <Card title="Trial results" lead="No request that it would have approved has come since the trial began." />;
  }
  return (
    <Card
      title="Trial results"
      lead={`In trial it would have approved ${counted(asked, 'request')}, within its limits. People were asked instead.`}
    >
      <dl className="tiles">
        <Figure label="People declined" value={`${declined} of ${asked}`} tone={declined > 0 ? 'bad' : ''} />
        <Figure label="People approved" value={`${approved} of ${asked}`} />
        <Figure label="Not answered" value={`${asked - approved - declined} of ${asked}`} />
      </dl>
    </Card>
  );
}

function Details({ policy, approvedCount }: { policy: Policy; approvedCount: number | undefined }): ReactNode {
  const { id, effect, author, expires_at, confirmation } = policy;
  return (
    <Card title="Details">
      <Facts
        of={{
          'Approved so far': effect === 'include' && approvedCount !== undefined && (
            <Link to={withQuery('/record', { policy_id: id })}>{counted(approvedCount, 'request')}</Link>
          ),
          Author: <Untrusted text={`${author.name} (${author.email})`} />,
          'Who stands behind it': confirmation.by.length > 1 && <Names of={confirmation.by} withEmail />,
          Ends: expires_at && <Time at={expires_at} />,
        }}
      />
    </Card>
  );
}

function Versions({ id }: { id: string }): ReactNode {
  const versions = usePaged<View<typeof versionView>>(`${POLICIES}/${id}/versions`);
  return (
    <Card title="Versions">
      <Loaded from={versions}>
        {(all) => (
          <ul className="ruled">
            {all.map(({ version, summary, cause, by, at: when }) => (
              <li key={version}>
                <p className="muted small">
                  <strong>Version {version}</strong> · {CAUSES[cause]} by <Untrusted text={by.name} />,{' '}
                  <Time at={when} />
                </p>
                <Untrusted text={summary} />
              </li>
            ))}
          </ul>
        )}
      </Loaded>
      <More of={versions} />
    </Card>
  );
}
