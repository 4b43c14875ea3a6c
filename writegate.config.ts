// Lets `npx writegate` work on the example application from the root of this repository.
import example from './schemas/writegate.config.js';

export default { ...example, database: 'schemas/example.sqlite', seeds: ['fixtures/seeds'] };
