/** An approval's page, on which a person reviews one request and answers it. */
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { at } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import type { Fields } from '../api/wire.js';
import { RiskBadge } from '../components/badge.js';
import { Findings } from '../components/findings.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { SpentToday } from '../components/spent-today.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { Facts, Values } from '../components/values.js';
import { actOf, capitalised } from '../components/wording.js';
import { Answer } from './answer.js';
import { Caveats } from './caveats.js';
import { Offer } from './offer.js';
import type { Approval } from './words.js';

export function ApprovalPage(): ReactNode {
  const loading = useGet<Approval>(at`/v1/approvals/${useParams().id ?? ''}`, { live: true, fresh: true });
  const approval = loading.data;
  const lead = approval && (
    <div className="row">
      <RiskBadge risk={approval.risk} />
      <span>
        Asked by <strong>{approval.agent_id}</strong>, <Time at={approval.created_at} />
      </span>
    </div>
  );
  return (
    <Page title={approval ? capitalised(actOf(approval)) : 'Approval'} lead={lead} back={['/queue', 'Queue']} narrow>
      <Loaded from={loading}>
        {(loaded) => (
          <>
            <Request approval={loaded} />
            <Answer approval={loaded} />
            {loaded.status !== 'declined' && <Offer approval={loaded} />}
            <Background approval={loaded} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

/** Shows every value that the grant will apply to, and every warning. It goes above the answer buttons. */
function Request({ approval }: { approval: Approval }): ReactNode {
  const { method, host, path, when, bound, undeclared, findings, why, would_auto_approve } = approval;
  const picked = Object.entries(when ?? {})
    .filter(([field]) => !bound.some(([name]) => name === field))
    .map(([field, value]): Fields[number] => [field, JSON.stringify(value)]);
  return (
    <Card title="The request">
      <code className="value">
        <Untrusted text={`${method} ${host}${path}`} />
      </code>
      <Values bound={[...picked, ...bound]} undeclared={undeclared} />
      <Caveats approval={approval} />
      {findings.length > 0 && <Findings findings={findings} />}
      <p className="muted">Held because {why}.</p>
      {would_auto_approve && (
        <Notice title="A policy in trial would have approved this">
          It lets nothing out yet, and your answer counts in{' '}
          <Link to={`/policies/${would_auto_approve}`}>its trial</Link>.
        </Notice>
      )}
    </Card>
  );
}

function Background({ approval }: { approval: Approval }): ReactNode {
  const { agent_id, skill_id, matches, prose, times_asked, expires_at, status } = approval;
  return (
    <Card title="Background">
      <Facts
        of={{
          'Sent today (UTC)': <SpentToday agentId={agent_id} />,
          Operation: skill_id && `${matches} in ${skill_id}`,
          'What it does': prose ? <span className="prose">{prose}</span> : null,
          Asked: times_asked > 1 && `${times_asked} times`,
          Expires: status === 'open' && <Time at={expires_at} />,
        }}
      />
    </Card>
  );
}
