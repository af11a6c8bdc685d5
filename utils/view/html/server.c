#include "utils/view/html/server.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <sys/random.h>
#include <unistd.h>

#include "utils/base/log.h"
#include "utils/base/units.h"
#include "utils/view/html/document.h"
#include "utils/view/html/tiles.h"

#define CALLS_PER_TILE 60000
#define IDLE_SECONDS 60U
#define LATEST_NS (1ULL << 60)
/* A slash, 32 hex digits and a slash. */
#define ROOT_LENGTH 34

/* It brings GnuTLS with it, whose loading would slow the start of every other command. */
#define HTTP_LIBRARY "libmicrohttpd.so.12"
#define FOR_EACH_FUNCTION(DO) \
	DO(start_daemon) \
	DO(stop_daemon) \
	DO(lookup_connection_value) \
	DO(create_response_from_buffer) \
	DO(add_response_header) DO(queue_response) DO(destroy_response)
#define DECLARE(name) __typeof__(MHD_##name) *(name);
#define LOOK_UP(name) http.name = (__typeof__(MHD_##name) *)dlsym(library, "MHD_" #name);

static struct {
	FOR_EACH_FUNCTION(DECLARE)
} http;

struct html_server {
	int socket; /* the daemon's, once there is one */
	struct MHD_Daemon *daemon;
	char root[ROOT_LENGTH + 1];
	char *url;
	const struct html_data *data;
	char *page;
	size_t page_size;
};

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *type,
			     const void *body, size_t size)
{
	const char *const headers[][2] = {
		{ "Content-Type", type },
		{ "Cache-Control", "no-store" },
		{ "Content-Security-Policy", "frame-ancestors 'none'" },
		{ "Cross-Origin-Resource-Policy", "same-origin" },
		{ "Referrer-Policy", "no-referrer" },
		{ "X-Content-Type-Options", "nosniff" },
	};
	struct MHD_Response *response =
		http.create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);
	if (!response)
		return MHD_NO;
	for (size_t at = 0; at < COUNT_OF(headers); at++)
		http.add_response_header(response, headers[at][0], headers[at][1]);
	enum MHD_Result result = http.queue_response(connection, status, response);
	http.destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
	return reply(connection, status, "text/plain; charset=utf-8", why, strlen(why));
}

/* With any port, since `ssh -L` may forward another. */
static bool names_loopback(const char *host)
{
	static const char *const names[] = { "127.0.0.1", "localhost", "[::1]" };
	for (size_t at = 0; host && at < COUNT_OF(names); at++) {
		if (strncasecmp(host, names[at], strlen(names[at])) != 0)
			continue;
		const char *port = host + strlen(names[at]);
		return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
	}
	return false;
}

/* Takes as long for a near guess as for a far one. */
static bool is_below_root(const struct html_server *server, const char *path)
{
	if (strlen(path) < ROOT_LENGTH)
		return false;
	volatile char difference = 0;
	for (size_t at = 0; at < ROOT_LENGTH; at++)
		difference = (char)(difference | (path[at] ^ server->root[at]));
	return !difference;
}

static bool take_number(struct MHD_Connection *connection, const char *name, uint64_t *number)
{
	const char *text = http.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
	AUTO(error_free) struct error *error = parse_count(text ?: "", number);
	return !error;
}

struct tile_taker {
	struct tile_consumer consumer;
	byte_vec stream;
};

static bool take_tile(struct tile_consumer *consumer, struct tile tile)
{
	CONTAINER_OF(consumer, struct tile_taker, consumer)->stream = tile.stream;
	return true;
}

static enum MHD_Result reply_with_calls(struct MHD_Connection *connection,
					const struct overview *overview)
{
	uint64_t thread, from_ns, to_ns;
	if (!take_number(connection, "thread", &thread) || thread >= overview->threads.count ||
	    !take_number(connection, "from", &from_ns) || !take_number(connection, "to", &to_ns) ||
	    from_ns >= to_ns || to_ns > LATEST_NS)
		return refuse(connection, MHD_HTTP_BAD_REQUEST,
			      "Give a thread's position, and a range in nanoseconds.\n");
	uint64_t origin_ns = overview->naming.origin_ns;
	struct tile_range range = { origin_ns + from_ns, origin_ns + to_ns };
	struct tile_taker taker = { .consumer.take = take_tile };
	struct error *error =
		tiles_cut(overview, overview->threads.items[thread].task,
			  &(tile_range_vec){ &range, 1, 1 }, CALLS_PER_TILE, &taker.consumer);
	AUTO_VEC byte_vec stream = taker.stream;
	if (!error)
		return reply(connection, MHD_HTTP_OK, "application/octet-stream", stream.items,
			     stream.count);
	log_and_free(error);
	return refuse(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, "The trace cannot be read.\n");
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, /* NOLINT(readability-non-const-parameter) */
			      void **request)
{
	(void)version, (void)upload, (void)upload_size, (void)request;
	const struct html_server *server = context;
	if (!names_loopback(http.lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
		return refuse(connection, MHD_HTTP_FORBIDDEN, "Use 127.0.0.1 or localhost.\n");
	if (!is_below_root(server, path))
		return refuse(connection, MHD_HTTP_FORBIDDEN,
			      "Use the whole address that tracer view --serve printed.\n");
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return refuse(connection, MHD_HTTP_NOT_IMPLEMENTED, "Use GET.\n");
	path += ROOT_LENGTH;
	if (!*path)
		return reply(connection, MHD_HTTP_OK, "text/html; charset=utf-8", server->page,
			     server->page_size);
	if (!strcmp(path, "calls") && server->data->overview)
		return reply_with_calls(connection, server->data->overview);
	return refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such page.\n");
}

static struct error *load_library(void)
{
	void *library = dlopen(HTTP_LIBRARY, RTLD_LAZY);
	if (!library)
		return error_new("cannot serve: %s; install libmicrohttpd", dlerror());
	FOR_EACH_FUNCTION(LOOK_UP)
	return NULL;
}

struct error *html_server_open(uint16_t port, struct html_server **out)
{
	TRY(load_library());
	AUTO(html_server_close) struct html_server *server = NEW(struct html_server);
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	server->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (server->socket < 0 ||
	    setsockopt(server->socket, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(server->socket, (struct sockaddr *)&address, size) ||
	    listen(server->socket, SOMAXCONN) ||
	    getsockname(server->socket, (struct sockaddr *)&address, &size))
		return error_hint(error_errno("cannot listen on 127.0.0.1:%u", port),
				  "choose another port");
	uint64_t token[2];
	if (getentropy(token, sizeof(token)))
		return error_errno("cannot make a token for the server");
	snprintf(server->root, sizeof(server->root), "/%016" PRIx64 "%016" PRIx64 "/", token[0],
		 token[1]);
	server->url = format_string("http://127.0.0.1:%u%s", ntohs(address.sin_port), server->root);
	*out = TAKE(server);
	return NULL;
}

struct error *html_server_start(struct html_server *server, const struct html_data *data)
{
	server->data = data;
	FILE *page = open_memstream(&server->page, &server->page_size);
	if (page)
		html_write(data, page);
	if (!page || fclose(page))
		return error_errno("cannot hold the page");
	server->daemon =
		http.start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
				  server, MHD_OPTION_LISTEN_SOCKET, server->socket,
				  MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	return server->daemon ? NULL : error_errno("cannot start the server");
}

const char *html_server_url(const struct html_server *server)
{
	return server->url;
}

void html_server_close(struct html_server *server)
{
	if (server->daemon)
		http.stop_daemon(server->daemon);
	else if (server->socket >= 0)
		close(server->socket);
	free(server->url);
	free(server->page);
	free(server);
}
