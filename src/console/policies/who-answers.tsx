/** The card that shows each risk's route: who is asked, how many must say yes, and who is asked after a wait. */
import type { ReactNode } from 'react';
import type { Risk } from '../../engine/risk.js';
import { useGet } from '../api/hooks.js';
import { RISKS } from '../components/badge.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice } from '../components/page.js';
import { Term } from '../components/term.js';
import { capitalised } from '../components/wording.js';
import { RouteForm, TooFew } from './route-form.js';
import { SettingRow } from './setting.js';
import { type Choices, ROUTES, type Routing } from './words.js';

export function WhoAnswers({ choices }: { choices: Choices }): ReactNode {
  return (
    <Card
      title="Who answers"
      lead={
        <>
          Each risk has a <Term of="route" />. It can need several people, leave out the <Term of="requester" />, and{' '}
          <Term of="escalation">escalate</Term>.
        </>
      }
    >
      <Loaded from={useGet<Routing>(ROUTES)}>
        {(routing) => (
          <ul className="ruled">
            {(Object.keys(RISKS) as Risk[]).map((risk) => {
              const route = routing[risk];
              const { role_ids: named, asked_role_ids: asked } = route;
              return (
                <SettingRow
                  key={risk}
                  name={`${capitalised(risk)} risk`}
                  about={`${capitalised(route.summary)}.`}
                  subject={`who answers ${risk} risk`}
                  form={(onSaved) => <RouteForm {...{ risk, route, choices, onSaved }} />}
                >
                  {named.length > 0 && !named.some((id) => asked.includes(id)) && (
                    <Notice tone="warning">
                      Nobody in {named.join(' or ')} can answer, so every approver is asked.
                    </Notice>
                  )}
                  <TooFew route={route} people={route.people} />
                </SettingRow>
              );
            })}
          </ul>
        )}
      </Loaded>
    </Card>
  );
}
