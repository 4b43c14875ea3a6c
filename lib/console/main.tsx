import { useSyncExternalStore, type ReactElement } from 'react';
import { createRoot } from 'react-dom/client';
import { route } from '../react/client.js';
import { useResource } from '../react/use-resource.js';
import { loadMeta, signIn, type Meta } from './api.js';
import { pluralLabel } from './names.js';
import { Notice } from './notice.js';
import { Overview } from './overview.js';
import { NewRecord, RecordPage } from './record-page.js';
import { RecordList } from './record-list.js';
import { Workflows } from './workflows.js';

function onHashChange(notify: () => void): () => void {
  addEventListener('hashchange', notify);
  return () => removeEventListener('hashchange', notify);
}

function Page({ meta, url }: { meta: Meta; url: URL }): ReactElement {
  const [, section, name, id] = url.pathname.split('/').map(decodeURIComponent);
  const object = meta.objects.find((each) => each.name === name);
  if (section === 'workflows') return <Workflows />;
  if (!object) return <Overview meta={meta} />;
  if (section === 'new') return <NewRecord meta={meta} object={object} />;
  return id ? (
    <RecordPage meta={meta} object={object} id={id} />
  ) : (
    <RecordList meta={meta} object={object} query={url.searchParams} />
  );
}

function SignIn(): ReactElement {
  return (
    <form className="card fields" action={(form) => signIn(form.get('token') as string)}>
      <label>
        Token <input name="token" type="password" autoComplete="off" required />
      </label>
      <button className="primary">Sign in</button>
    </form>
  );
}

function App(): ReactElement {
  const hash = useSyncExternalStore(onHashChange, () => location.hash);
  const { data: meta, error } = useResource('meta', loadMeta);
  const links = [
    ...(meta?.objects ?? []).map((object) => [route`#/data/${object.name}`, pluralLabel(object)] as const),
    ['#/workflows', 'Workflows'] as const,
  ];
  return (
    <>
      <nav aria-label="Sections">
        <a className="brand" href="#/">
          Writegate
        </a>
        {links.map(([href, label]) => (
          <a
            key={href}
            href={href}
            aria-current={hash.split(/[/?]/, 3).join('/') === href ? 'page' : undefined}
          >
            {label}
          </a>
        ))}
      </nav>
      <main key={hash}>
        {error?.status === 401 ? <SignIn /> : <Notice error={error} />}
        {meta && <Page meta={meta} url={new URL(hash.slice(1) || '/', location.origin)} />}
      </main>
    </>
  );
}

createRoot(document.getElementById('root')!).render(<App />);
