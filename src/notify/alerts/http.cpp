#include "notify/alerts/http.hpp"

#include <curl/curl.h>
#include <dlfcn.h>

#include <memory>

#include "notify/alerts/ca_certificates.hpp"

namespace trainsitter {
namespace {

// Loaded when first needed: with its thirty libraries, linking it would double the time that every run takes to start.
struct Curl {
  template <typename Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(library != nullptr ? ::dlsym(library, name) : nullptr);
  }

  static void* open_library() {
    void* const usual = ::dlopen("libcurl.so.4", RTLD_NOW);
    return usual != nullptr ? usual : ::dlopen("libcurl-gnutls.so.4", RTLD_NOW);
  }

  void* library = open_library();
  CURLcode (*global_init)(long) = find<decltype(global_init)>("curl_global_init");
  CURL* (*init)() = find<decltype(init)>("curl_easy_init");
  CURLcode (*set)(CURL*, CURLoption, ...) = find<decltype(set)>("curl_easy_setopt");
  CURLcode (*get)(CURL*, CURLINFO, ...) = find<decltype(get)>("curl_easy_getinfo");
  CURLcode (*perform)(CURL*) = find<decltype(perform)>("curl_easy_perform");
  void (*cleanup)(CURL*) = find<decltype(cleanup)>("curl_easy_cleanup");
  const char* (*describe)(CURLcode) = find<decltype(describe)>("curl_easy_strerror");
  bool ready = global_init != nullptr && global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
};

std::size_t keep_start_of_body(const char* data, std::size_t size, std::size_t count, void* user) {
  constexpr std::size_t most = 1 << 16;
  std::string& body = *static_cast<std::string*>(user);
  body.append(data, std::min(size * count, most - body.size()));
  return size * count;
}

const Curl& loaded_curl() {
  static const Curl curl;
  return curl;
}

void trust_authorities(const Curl& curl, CURL* handle, const CaCertificates& certificates) {
  if (!certificates.bundle && !certificates.folder) return;
  // A null clears libcurl's own path, which would be an error if nothing were there.
  const char* const bundle = certificates.bundle ? certificates.bundle->c_str() : nullptr;
  const char* const folder = certificates.folder ? certificates.folder->c_str() : nullptr;
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO}) curl.set(handle, option, bundle);
  for (const CURLoption option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH}) curl.set(handle, option, folder);
}

std::string advice_on_certificates(CURLcode code, const CaCertificates& certificates) {
  if (code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE) return "";
  if (certificates.bundle) return fmt::format("; the CA bundle is {}", *certificates.bundle);
  return "; found no CA bundle, so install ca-certificates or set SSL_CERT_FILE";
}

}  // namespace

bool can_send_requests() { return loaded_curl().ready; }

Result<HttpResponse> send_request(const HttpRequest& request) {
  const Curl& curl = loaded_curl();
  if (!curl.ready) return fail("libcurl is not installed");
  const std::unique_ptr<CURL, void (*)(CURL*)> handle{curl.init(), curl.cleanup};
  std::vector<std::string> lines = request.headers;
  lines.emplace_back("Expect:");
  std::vector<curl_slist> headers(lines.size());
  for (std::size_t at = 0; at < lines.size(); ++at)
    headers[at] = {lines[at].data(), at + 1 < lines.size() ? &headers[at + 1] : nullptr};

  HttpResponse response;
  curl.set(handle.get(), CURLOPT_URL, request.url.c_str());
  curl.set(handle.get(), CURLOPT_HTTPHEADER, headers.data());
  curl.set(handle.get(), CURLOPT_USERAGENT, "trainsitter");
  curl.set(handle.get(), CURLOPT_NOSIGNAL, 1L);
  curl.set(handle.get(), CURLOPT_TIMEOUT, 10L);
  curl.set(handle.get(), CURLOPT_WRITEFUNCTION, keep_start_of_body);
  curl.set(handle.get(), CURLOPT_WRITEDATA, &response.body);
  if (request.body) curl.set(handle.get(), CURLOPT_POSTFIELDS, request.body->c_str());
  const CaCertificates certificates = find_ca_certificates();
  trust_authorities(curl, handle.get(), certificates);
  if (const CURLcode code = curl.perform(handle.get()); code != CURLE_OK)
    return fail("{}{}", curl.describe(code), advice_on_certificates(code, certificates));

  curl_off_t retry_after = 0;
  curl.get(handle.get(), CURLINFO_RESPONSE_CODE, &response.status);
  curl.get(handle.get(), CURLINFO_RETRY_AFTER, &retry_after);
  response.retry_after = Seconds{static_cast<double>(retry_after)};
  return response;
}

}  // namespace trainsitter
