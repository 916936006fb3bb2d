//! Gives agents their certificates.

use muster_proto::v1::{
    EnrolRequest, EnrolResponse, RenewRequest, RenewResponse,
    enrolment_service_server::EnrolmentService,
};
use tonic::{Code, Request, Response, Status};

use super::{Service, access::address_of};
use crate::identity::ClientKey;

#[tonic::async_trait]
impl EnrolmentService for Service {
    async fn enrol(
        &self,
        request: Request<EnrolRequest>,
    ) -> Result<Response<EnrolResponse>, Status> {
        let address = address_of(&request);
        let EnrolRequest { secret, csr } = request.into_inner();
        let key = ClientKey::from_request(&csr)?;
        let fingerprint = key.fingerprint();
        let cluster = match self
            .change(|model| Box::pin(model.enrol(secret, fingerprint)))
            .await
        {
            Err(refusal) if refusal.code() == Code::Unauthenticated => {
                return Err(self.0.refuse_login(address, refusal.message()));
            }
            enrolled => enrolled?,
        };
        let certificate =
            self.0
                .authority
                .issue(&cluster, &key, self.0.options.certificate_lifetime)?;
        Ok(Response::new(EnrolResponse {
            cluster,
            certificate,
        }))
    }

    /// A replayed request gains nothing: the certificate is of no use without the key.
    async fn renew(
        &self,
        request: Request<RenewRequest>,
    ) -> Result<Response<RenewResponse>, Status> {
        let RenewRequest { cluster, csr } = request.into_inner();
        let key = ClientKey::from_request(&csr)?;
        if self.0.stop.is_cancelled() {
            return Err(crate::stopping());
        }
        self.0
            .fleet
            .read()
            .check_key(&cluster, &key.fingerprint())?;
        let certificate =
            self.0
                .authority
                .issue(&cluster, &key, self.0.options.certificate_lifetime)?;
        Ok(Response::new(RenewResponse { certificate }))
    }
}
