/** A record's page: the request, who approved it, and its outcome. */
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import type { approvalView } from '../../control/approvals/view.js';
import type { policyView } from '../../control/policies/view.js';
import { at, withQuery } from '../api/client.js';
import { useAll, useGet } from '../api/hooks.js';
import type { View } from '../api/wire.js';
import { PolicyBadge } from '../components/badge.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { Facts, Values } from '../components/values.js';
import { actOf, capitalised } from '../components/wording.js';
import { Dispute } from './dispute.js';
import { Status, Via } from './marks.js';
import { RecordTable } from './table.js';
import type { Recorded } from './words.js';

export function RecordPage(): ReactNode {
  const loading = useGet<Recorded>(at`/v1/records/${useParams().id ?? ''}`);
  const record = loading.data;
  const lead = record && (
    <div className="row">
      <Via via={record.via} />
      <span>
        Let out for <strong>{record.agent_id}</strong>, <Time at={record.at} />
      </span>
      <Status of={record} />
    </div>
  );
  return (
    <Page title={record ? capitalised(actOf(record)) : 'Record'} lead={lead} back={['/record', 'Record']} narrow>
      <Loaded from={loading}>
        {(loaded) => (
          <>
            <Request record={loaded} />
            {loaded.via === 'person' ? <ApprovedByPerson record={loaded} /> : <ApprovedByPolicy record={loaded} />}
            <OtherGates record={loaded} />
            <Dispute record={loaded} />
            <References record={loaded} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

type Props = { record: Recorded };

function Request({ record: { method, host, path, bound, outcome, upstream_status, retry_of } }: Props): ReactNode {
  const ending = {
    sent: `It was sent, and the API answered ${upstream_status}.`,
    not_sent: 'It was approved but never left, so nothing was spent.',
    unknown: 'No answer from the API has been recorded. It may have acted, so check with it before trying again.',
  };
  return (
    <Card title="The request" lead={ending[outcome]}>
      <code className="value">
        <Untrusted text={`${method} ${host}${path}`} />
      </code>
      <Values bound={bound} />
      {retry_of && (
        <Notice title="This is a retry">
          It repeats <Link to={`/record/${retry_of}`}>the first try</Link> under the same idempotency key, and adds to
          no count or total.
        </Notice>
      )}
    </Card>
  );
}

const EXTENTS = { call: 'This request alone', unit: 'Requests like it, for the turn', host: 'The whole host' };

function ApprovedByPerson({ record: { by, approval_id } }: Props): ReactNode {
  const approval = useGet<View<typeof approvalView>>(at`/v1/approvals/${approval_id ?? ''}`);
  return (
    <Card title="A person said yes" actions={<Link to={`/approvals/${approval_id}`}>See the approval</Link>}>
      <Loaded from={approval}>
        {({ answered_at, note, why, extent, covers, undeclared }) => (
          <>
            <Facts
              of={{
                'Approved by': <Untrusted text={`${by.name} (${by.email})`} />,
                When: answered_at && <Time at={answered_at} />,
                'It covered': extent === 'unit' && covers ? <Untrusted text={covers} /> : extent && EXTENTS[extent],
                Note: note ? <Untrusted text={note} /> : null,
                'Asked because': why,
              }}
            />
            {/*
              A record stores only bound values. A single-call grant also fixed the undeclared ones, so these were sent.
            */}
            {extent === 'call' && <Values bound={[]} undeclared={undeclared} />}
          </>
        )}
      </Loaded>
    </Card>
  );
}

function ApprovedByPolicy({ record: { by, policy_id, policy_version } }: Props): ReactNode {
  const policy = useGet<View<typeof policyView>>(at`/v1/approval-policies/${policy_id ?? ''}`);
  return (
    <Card title="A policy said yes" actions={<Link to={`/policies/${policy_id}`}>See the policy</Link>}>
      <Loaded from={policy}>
        {({ version, summary, standing }) => (
          <Facts
            of={{
              'Set by': <Untrusted text={`${by.name} (${by.email})`} />,
              Version: `${policy_version}${version === policy_version ? '' : `. It has since changed, to version ${version}.`}`,
              'It now says': <Untrusted text={summary} />,
              'It is now': <PolicyBadge policy={{ standing }} />,
              'Its other requests': <Link to={withQuery('/record', { policy_id })}>All that this policy let out</Link>,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

function OtherGates({ record: { id, request_id } }: Props): ReactNode {
  const gates = useAll<Recorded>(withQuery('/v1/records', { request_id }));
  return (
    <Loaded from={gates}>
      {(all) =>
        all.length > 1 && (
          <Card title="Its other gates" lead="One request, which needed a yes at each.">
            <RecordTable label="Its other gates" rows={all.filter((other) => other.id !== id)} />
          </Card>
        )
      }
    </Loaded>
  );
}

function References({ record }: Props): ReactNode {
  const code = (text: string | null): ReactNode =>
    text && (
      <code>
        <Untrusted text={text} />
      </code>
    );
  return (
    <Card title="References">
      <Facts
        of={{
          Record: code(record.id),
          'Exact time': code(record.at),
          Request: code(record.request_id),
          'Retry of': code(record.retry_of),
          Approval: code(record.approval_id),
          Policy: code(record.policy_id),
          Turn: code(record.turn_id),
          Session: code(record.session_id),
          Gate: code(record.gate_key),
          'Spend rules': code(record.rules_version),
        }}
      />
    </Card>
  );
}
