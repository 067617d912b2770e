/** The sign-in page, for a password, single sign-on or a one-time link. */
import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useSearchParams } from 'react-router';
import { api, withQuery } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { Input } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Notice } from '../components/page.js';
import { SignInFrame } from './frame.js';

const OPTIONS = '/v1/sign-in-options';

const SSO_ERRORS = new Map([
  ['sso_failed', 'Single sign-on did not complete. Try again.'],
  ['sso_no_role', 'None of your groups gives you a role here. Ask an administrator.'],
  ['sso_unverified', 'Your identity provider has not verified your e-mail address.'],
]);

/** Reduces `next` to a path in this console, so that a sign-in link cannot redirect to another site. */
function localPath(next: string | null): string {
  const url = URL.parse(next ?? '/', location.origin);
  // Under another scheme, as in `x:https://example.com`, the path can be a whole URL.
  return url?.origin === location.origin ? url.pathname.replace(/^\/+/, '/') + url.search : '/';
}

export function SignIn(): ReactNode {
  const [search] = useSearchParams();
  const token = search.get('token');
  const next = localPath(search.get('next'));
  return (
    <SignInFrame title="Sign in">
      {token ? <ByLink token={token} next={next} /> : <ByPassword next={next} />}
    </SignInFrame>
  );
}

/** Requires a click, so that a program that previews links cannot use up the token. */
function ByLink({ token, next }: { token: string; next: string }): ReactNode {
  const isNextGiven = useSearchParams()[0].has('next');
  const signIn = useAction(
    () => api.get<{ needs_password?: boolean }>(withQuery('/sign-in', { token })),
    ({ needs_password }) => location.replace(needs_password && !isNextGiven ? '/account' : next),
  );
  return (
    <Form savesNothing action={signIn} onSubmit={() => signIn.mutate()}>
      <p className="muted">This link signs you in once.</p>
      <button className="button primary">Sign in</button>
      {signIn.error && <a href="/sign-in">Use a password instead</a>}
    </Form>
  );
}

function ByPassword({ next }: { next: string }): ReactNode {
  const ssoError = SSO_ERRORS.get(useSearchParams()[0].get('error') ?? '');
  const options = useQuery({ queryKey: [OPTIONS], queryFn: () => api.get<{ sso: { label: string } | null }>(OPTIONS) });
  const signIn = useAction(
    (form: FormData) => api.post('/v1/session', { email: textIn(form, 'email'), password: textIn(form, 'password') }),
    () => location.replace(next),
  );
  // Wait for the options, so that a single sign-on button does not appear late and move the form.
  if (!options.isFetched) return <p className="muted loading">Loading…</p>;
  const sso = options.data?.sso;
  return (
    <>
      {ssoError && <Notice tone="bad" role="alert" title={ssoError} />}
      {sso && (
        <>
          <a className="button primary" href={withQuery('/sso/start', { next })}>
            Sign in with {sso.label}
          </a>
          <p className="or muted small">or use a password</p>
        </>
      )}
      <Form savesNothing action={signIn} onSubmit={signIn.mutate}>
        <Input name="email" label="E-mail address" type="email" autoComplete="username" />
        <Input name="password" label="Password" type="password" autoComplete="current-password" />
        <button className={sso ? 'button' : 'button primary'}>Sign in</button>
      </Form>
      <p className="muted small">
        Locked out? Whoever runs Countersign can give you a link with <code>countersign sign-in-link</code>.
      </p>
    </>
  );
}
