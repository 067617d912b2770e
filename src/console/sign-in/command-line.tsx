/** The page on which a person confirms a `countersign login`, by typing the code that their terminal shows. */
import type { ReactNode } from 'react';
import { Navigate } from 'react-router';
import { api, withQuery } from '../api/client.js';
import { SESSION, useAction, useGet } from '../api/hooks.js';
import type { Session } from '../api/session.js';
import { Input } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Notice } from '../components/page.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { SignInFrame } from './frame.js';

/** The code is never read from the address. Anyone can start a login, and send its link to someone else. */
export function CommandLine(): ReactNode {
  const session = useGet<Session>(SESSION);
  const confirm = useAction((form: FormData) =>
    api.post<{ expires_at: string }>('/v1/logins/confirm', { code: textIn(form, 'code') }),
  );
  if (session.error?.status === 401) return <Navigate replace to={withQuery('/sign-in', { next: '/command-line' })} />;
  return (
    <SignInFrame title="Sign in at the command line">
      <Loaded from={session}>
        {({ email, workspaces }) =>
          confirm.data ? (
            <Notice tone="good" role="status" title="Your terminal is signed in">
              It acts as you until <Time at={confirm.data.expires_at} />. To end that sooner, run{' '}
              <code>countersign logout</code>, or sign out of <a href="/">the console</a> in this browser.
            </Notice>
          ) : (
            <Form savesNothing action={confirm} onSubmit={confirm.mutate}>
              <p>
                The terminal that shows the code will act as{' '}
                <strong>
                  <Untrusted text={email} />
                </strong>{' '}
                in {workspaces.map(({ id }) => id).join(', ')}, for up to twelve hours. It can do all that you can, such
                as approve payments and set policies, except manage people and API keys.
              </p>
              <Notice tone="warning" title="Did you just run “countersign login” yourself?">
                If an agent, a message or another person gave you this link or a code, close this page. Typing their
                code would let them approve requests in your name.
              </Notice>
              <Input
                name="code"
                label="Code in your terminal"
                hint="Twelve letters. It works once, for ten minutes."
                autoComplete="off"
                autoCapitalize="characters"
                spellCheck={false}
              />
              <button className="button primary">Let that terminal act as me</button>
            </Form>
          )
        }
      </Loaded>
    </SignInFrame>
  );
}
