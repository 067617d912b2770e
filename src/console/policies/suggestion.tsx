/** The page of one suggested policy, with the past requests that support it. */
import type { ReactNode } from 'react';
import { useNavigate, useParams } from 'react-router';
import { at } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Loaded } from '../components/loaded.js';
import { Card, Page } from '../components/page.js';
import { Term } from '../components/term.js';
import { PermissionNotice } from './authority.js';
import { ReadBack, WhatItSays } from './read-back.js';
import { Replay } from './replay.js';
import { Answers, Replaces } from './suggestions.js';
import { BACK, CHOICES, type Choices, type Suggestion } from './words.js';

export function SuggestionPage(): ReactNode {
  const loading = useGet<Suggestion>(at`/v1/policy-suggestions/${useParams().id ?? ''}`, { fresh: true });
  const { canDelegate } = useMe();
  const choices = useGet<Choices>(canDelegate ? null : CHOICES).data;
  const navigate = useNavigate();
  const lead = (
    <>
      It does nothing until a person accepts it. A new policy can start in <Term of="trial" />.
    </>
  );
  return (
    <Page title="Suggested policy" lead={lead} back={BACK} narrow>
      <Loaded from={loading}>
        {(suggestion) => (
          <>
            <WhatItSays terms={suggestion.policy}>
              <ReadBack of={{ ...suggestion.evidence, summary: suggestion.summary }} />
              {suggestion.evidence.exposure.length === 0 && <strong>{suggestion.most}</strong>}
              <Replaces suggestion={suggestion} />
              <Answers
                key={suggestion.id}
                suggestion={suggestion}
                onDone={(policy) => navigate(policy ? `/policies/${policy.id}` : '/policies')}
              />
            </WhatItSays>
            {choices && <PermissionNotice choices={choices} what="accept this suggestion" />}
            <Card title="Why it is suggested">
              <p>{suggestion.evidence.basis.summary}</p>
            </Card>
            <Card title="Against past requests" lead="The last fifty that went to a person, judged as if it were on.">
              <Replay evidence={suggestion.evidence} />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}
